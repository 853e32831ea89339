//! The rules for old run servers, which we know only by their `.alv` files.
//!
//! Such a machine announces no commands, so every request is an unsafe write there and is never sent again.

use super::{AliveFile, Cluster, Kind, MOST_PROJECTS, Node, ProjectId, Service};
use a2z_protocol::share::Station;
use a2z_protocol::{Letter, RequestNumber};

impl Cluster {
    /// `listed` is every `.alv` that we did not write. `deleted` are those of [`Self::condemned`] that are dealt with.
    pub fn handle_listing(&mut self, listed: &[Station], deleted: &[Station]) {
        let mut changed = false;
        for letter in Letter::all() {
            let theirs: Vec<_> = listed.iter().filter(|station| station.letter == letter).collect();
            match self.node(letter) {
                Some(node) if node.kind == Kind::Agent && node.up => {
                    changed |= node.clash == theirs.is_empty();
                    self.update_node(letter, |node| node.clash = !theirs.is_empty());
                }
                Some(node) if node.kind == Kind::Legacy => changed |= self.relist(letter, &theirs, deleted),
                _ if theirs.is_empty() => {}
                _ => {
                    self.replace_node(letter, Kind::Legacy, 0);
                    changed |= self.relist(letter, &theirs, deleted);
                }
            }
        }
        if changed {
            self.rerank();
        }
    }

    /// With the share gone no legacy machine can be reached. A deletion that is due is dropped, because by the time
    /// it could be made, the file may be a new one.
    pub fn handle_share_lost(&mut self) {
        self.handle_listing(&[], &self.condemned());
    }

    /// The `.alv` files that timeouts have condemned, and that are yet to be deleted.
    pub fn condemned(&self) -> Vec<Station> {
        let of_project = self.projects.iter().flat_map(|project| {
            let condemned = project.services.iter().filter(|(_, service)| service.alive_file == AliveFile::Condemned);
            condemned.map(|(&letter, _)| Station { project: project.name.clone(), letter })
        });
        of_project.collect()
    }

    /// A reply came after its timeout.
    pub fn handle_late_reply(&mut self, station: &Station) {
        let is_legacy = self.node(station.letter).is_some_and(|node| node.kind == Kind::Legacy);
        if let (true, Some(&project)) = (is_legacy, self.ids.get(&station.project)) {
            self.set_abnormal_end(project, station.letter, false);
        }
    }

    /// Nothing can be cancelled there, so the worker is counted as free. With `Scalable=1` the machine gets no more
    /// of this project until it has made its `.alv` again.
    pub(super) fn time_out_on_legacy(&mut self, number: RequestNumber, project: ProjectId, letter: Letter) {
        self.take_from(letter, number);
        let service = self.projects[project.0].services.get_mut(&letter).filter(|_| self.rules.scalable);
        if let Some(service) = service {
            service.abnormal_end = true;
            if service.alive_file == AliveFile::Present {
                service.alive_file = AliveFile::Condemned;
            }
        }
        self.rerank();
    }

    /// Returns whether anything changed.
    fn relist(&mut self, letter: Letter, listed: &[&Station], deleted: &[Station]) -> bool {
        for station in listed {
            if self.ids.contains_key(&station.project) || self.projects.len() < MOST_PROJECTS {
                let unseen = || Service { alive_file: AliveFile::Absent, ..Service::default() };
                self.enrol(station.project.clone()).services.entry(letter).or_insert_with(unseen);
            }
        }
        let (mut changed, mut present) = (false, 0u16);
        for project in &mut self.projects {
            let Some(service) = project.services.get_mut(&letter) else { continue };
            let is_this = |station: &Station| station.letter == letter && station.project == project.name;
            let now = match service.alive_file {
                AliveFile::Condemned if deleted.iter().any(is_this) => AliveFile::Absent,
                AliveFile::Condemned => AliveFile::Condemned,
                _ if listed.iter().any(|station| is_this(station)) => AliveFile::Present,
                _ => AliveFile::Absent,
            };
            present += u16::from(now == AliveFile::Present);
            if std::mem::replace(&mut service.alive_file, now) != now {
                // A machine that has started again may have lost what it held, which must not keep its workers.
                if now == AliveFile::Present {
                    (service.abnormal_end, service.running) = (false, 0);
                    project.saturated.set(letter, false);
                }
                changed = true;
            }
        }
        let workers = present.saturating_mul(self.rules.legacy_workers);
        self.update_node(letter, |node: &mut Node| (node.up, node.workers) = (present > 0, workers));
        changed
    }
}

#[cfg(test)]
mod tests {
    use super::super::scenarios::{Scene, letter, offer};
    use super::super::{NodeState, ServiceState};
    use super::*;
    use a2z_protocol::message::Offer;

    fn stations(names: &[&str]) -> Vec<Station> {
        names.iter().map(|name| Station::from_alive_file(&format!("{name}.alv")).unwrap()).collect()
    }

    fn list(scene: &mut Scene, names: &[&str]) -> String {
        scene.cluster.handle_listing(&stations(names), &[]);
        scene.effects()
    }

    #[test]
    fn a_legacy_machine_is_ranked_by_its_letter_only_where_the_project_allows_it() {
        let mut scene = Scene::new("Y");
        list(&mut scene, &["A_z", "A_x", "Old_z"]);
        assert_eq!([scene.ask("read"), scene.ask("read"), scene.ask_of("Old", "any")], ["send 1 Y", "", "send 3 Z"]);
        scene.cluster.handle_offers(letter('Y'), vec![Offer { allow_legacy: true, ..offer("A") }]).unwrap();
        assert_eq!([scene.effects(), scene.ask("read"), scene.ask("read")], ["send 2 Z", "send 4 X", ""]);
    }

    #[test]
    fn a_project_stays_closed_with_every_agent_down_and_across_a_restart() {
        let mut scene = Scene::new("Y");
        scene.lose('Y');
        scene.cluster = Cluster::new(Default::default(), scene.cluster.members());
        list(&mut scene, &["A_z", "A_y"]);
        assert_eq!([scene.ask("read"), scene.wait(2050)], ["", "fail 1 NoNode"]);
    }

    #[test]
    fn a_foreign_file_pauses_an_agent_and_keeps_a_new_one_out() {
        let mut scene = Scene::new("ZY");
        list(&mut scene, &["Old_z", "Old_x"]);
        assert_eq!([scene.ask("read"), scene.ask("read")], ["send 1 Y", ""]);
        assert!(scene.cluster.nodes()[0].clash.as_ref().unwrap().ends_with("W is free"));
        assert!(scene.cluster.handle_join(letter('X'), 1, Vec::new()).unwrap_err().contains(".alv"));
        assert_eq!(list(&mut scene, &[]), "send 2 Z");
        scene.join('X', 1);
    }

    #[test]
    fn with_scalable_a_timeout_condemns_the_file_until_it_is_made_again() {
        let mut scene = Scene::new("");
        list(&mut scene, &["A_x"]);
        assert_eq!([scene.ask("read"), scene.ask("read")], ["send 1 X", ""]);
        assert_eq!([scene.wait(3050), list(&mut scene, &["A_x"])], ["abend 1 Timeout, fail 1 WriteTimeout", ""]);
        assert_eq!((scene.cluster.condemned(), scene.service('X')), (stations(&["A_x"]), ServiceState::AbnormalEnd));
        scene.cluster.handle_listing(&[], &stations(&["A_x"]));
        assert_eq!(scene.cluster.nodes()[0].state, NodeState::Down);
        assert_eq!((list(&mut scene, &["A_x"]), scene.service('X')), ("send 2 X".into(), ServiceState::Alive));
    }

    #[test]
    fn without_scalable_it_keeps_getting_requests() {
        let mut scene = Scene::new("");
        scene.cluster.rules.scalable = false;
        list(&mut scene, &["A_x"]);
        assert_eq!([scene.ask("read"), scene.ask("read")], ["send 1 X", ""]);
        assert_eq!(scene.wait(3050), "abend 1 Timeout, fail 1 WriteTimeout, send 2 X");
        assert!(scene.cluster.condemned().is_empty());
    }

    #[test]
    fn a_machine_that_starts_again_has_its_workers_back() {
        let mut scene = Scene::new("");
        list(&mut scene, &["A_x"]);
        assert_eq!([scene.ask("patient"), scene.ask("read"), list(&mut scene, &[])], ["send 1 X", "", ""]);
        assert_eq!([list(&mut scene, &["A_x"]), scene.ask("read")], ["send 2 X", ""]);
    }

    #[test]
    fn what_a_legacy_machine_holds_is_never_sent_again() {
        let mut scene = Scene::new("");
        list(&mut scene, &["A_z", "A_y"]);
        assert_eq!([scene.ask("read"), list(&mut scene, &["A_y"]), scene.wait(2000)], ["send 1 Z", "", ""]);
        assert_eq!(scene.finish('Z', 1), "InTime");
    }
}
