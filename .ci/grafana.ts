// The type of a dashboard's JSON, put together from Grafana's own. `check-dashboards` holds the files against it.

import type * as schema from "@grafana/schema";
import type * as stat from "@grafana/schema/dist/esm/raw/composable/stat/panelcfg/x/StatPanelCfg_types.gen";
import type * as timeline from "@grafana/schema/dist/esm/raw/composable/statetimeline/panelcfg/x/StateTimelinePanelCfg_types.gen";
import type * as table from "@grafana/schema/dist/esm/raw/composable/table/panelcfg/x/TablePanelCfg_types.gen";
import type * as series from "@grafana/schema/dist/esm/raw/composable/timeseries/panelcfg/x/TimeSeriesPanelCfg_types.gen";

/** JSON holds an enum's value, where the schema names its member. */
type Json<T> = T extends string ? `${T}` : T extends object ? { [Key in keyof T]: Json<T[Key]> } : T;

/** The schema leaves these two open, and leaves a panel's options to its plugin. */
type Query = { refId: string; expr: string; legendFormat?: string; instant: boolean; range: boolean; format?: "table" };
type Link = { title: string; url: string };

type Panel<Type, Options, Custom> = Omit<schema.Panel, "type" | "options" | "fieldConfig" | "targets"> & {
  type: Type;
  description: string;
  targets: Query[];
  options: Options;
  fieldConfig: Omit<schema.FieldConfigSource, "defaults"> & {
    defaults: Omit<schema.FieldConfig, "custom" | "links"> & { custom?: Custom; links?: Link[] };
  };
};

export type Dashboard = Json<
  Omit<schema.Dashboard, "panels"> & {
    panels: (
      | schema.RowPanel
      | Panel<"stat", stat.Options, never>
      | Panel<"state-timeline", timeline.Options, timeline.FieldConfig>
      | Panel<"table", table.Options, table.FieldConfig>
      | Panel<"timeseries", series.Options, series.FieldConfig>
    )[];
  }
>;
