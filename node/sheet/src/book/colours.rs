//! Turns theme, indexed and tinted colours into RGB.

use std::fmt;

use roxmltree::Node;

use super::xml::Element;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Colour(pub u32);

impl fmt::Display for Colour {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{:06x}", self.0)
    }
}

/// Excel's 56 standard colours. Styles count them from 8, number formats from 1.
pub const PALETTE: [u32; 56] = [
    0x000000, 0xFFFFFF, 0xFF0000, 0x00FF00, 0x0000FF, 0xFFFF00, 0xFF00FF, 0x00FFFF, 0x800000, 0x008000, 0x000080,
    0x808000, 0x800080, 0x008080, 0xC0C0C0, 0x808080, 0x9999FF, 0x993366, 0xFFFFCC, 0xCCFFFF, 0x660066, 0xFF8080,
    0x0066CC, 0xCCCCFF, 0x000080, 0xFF00FF, 0xFFFF00, 0x00FFFF, 0x800080, 0x800000, 0x008080, 0x0000FF, 0x00CCFF,
    0xCCFFFF, 0xCCFFCC, 0xFFFF99, 0x99CCFF, 0xFF99CC, 0xCC99FF, 0xFFCC99, 0x3366FF, 0x33CCCC, 0x99CC00, 0xFFCC00,
    0xFF9900, 0xFF6600, 0x666699, 0x969696, 0x003366, 0x339966, 0x003300, 0x333300, 0x993300, 0x993366, 0x333399,
    0x333333,
];

/// Theme slots in the order that styles count them, with Office's colours for a file that has no theme.
const THEME: [(&str, u32); 12] = [
    ("lt1", 0xFFFFFF),
    ("dk1", 0x000000),
    ("lt2", 0xE7E6E6),
    ("dk2", 0x44546A),
    ("accent1", 0x4472C4),
    ("accent2", 0xED7D31),
    ("accent3", 0xA5A5A5),
    ("accent4", 0xFFC000),
    ("accent5", 0x5B9BD5),
    ("accent6", 0x70AD47),
    ("hlink", 0x0563C1),
    ("folHlink", 0x954F72),
];

pub struct Colours {
    theme: [u32; 12],
    indexed: Vec<u32>,
}

impl Default for Colours {
    fn default() -> Self {
        Self { theme: THEME.map(|(_, rgb)| rgb), indexed: [&PALETTE[..8], &PALETTE].concat() }
    }
}

/// Excel ignores the alpha byte.
fn hex(text: &str) -> Option<u32> {
    u32::from_str_radix(text, 16).ok().map(|argb| argb & 0xFF_FFFF)
}

impl Colours {
    pub fn from_theme(root: Node) -> Self {
        let scheme = root.list("themeElements", "clrScheme").next();
        let slot = |name| {
            let colour = scheme?.child(name)?.first_element_child()?;
            hex(colour.attr("lastClr").or(colour.attr("val"))?)
        };
        Self { theme: THEME.map(|(name, rgb)| slot(name).unwrap_or(rgb)), ..Self::default() }
    }

    pub fn read_palette(&mut self, styles: Node) {
        let custom = styles.list("colors", "indexedColors").flat_map(|list| list.all("rgbColor"));
        for (slot, node) in self.indexed.iter_mut().zip(custom) {
            *slot = node.attr("rgb").and_then(hex).unwrap_or(*slot);
        }
    }

    /// The colour in `parent`'s child of that name. None means automatic.
    pub fn read(&self, parent: Node, name: &'static str) -> Option<Colour> {
        self.of(parent.child(name)?)
    }

    pub fn of(&self, node: Node) -> Option<Colour> {
        let from = |table: &[u32], attribute| table.get(node.parsed::<usize>(attribute)?).copied();
        let rgb = from(&self.theme, "theme").or(node.attr("rgb").and_then(hex)).or(from(&self.indexed, "indexed"))?;
        Some(Colour(rgb).tinted(node.parsed("tint").unwrap_or(0.0)))
    }

    pub fn theme(&self, slot: usize) -> Colour {
        Colour(self.theme.get(slot).copied().unwrap_or(0))
    }

    /// The colour inside an element of a drawing, and its opacity.
    pub fn drawn(&self, parent: Node) -> Option<(Colour, f64)> {
        let node = parent.first_element_child()?;
        let value = node.attr("lastClr").or(node.attr("val")).unwrap_or_default();
        let slot = ["bg1", "tx1", "bg2", "tx2"].iter().position(|name| *name == value);
        let mut colour = match (slot.or(THEME.iter().position(|(name, _)| *name == value)), value) {
            (Some(slot), _) => self.theme(slot),
            (_, "white" | "window") => Colour(0xFF_FFFF),
            (_, "red") => Colour(0xFF_0000),
            _ => Colour(hex(value).unwrap_or(0)),
        };
        let share = |name| Some(f64::from(node.child(name)?.parsed::<u32>("val")?) / 1e5);
        // Office's lighter colours scale the lightness and add the rest, which is a tint.
        colour = colour.tinted(share("lumOff").or(share("lumMod").map(|kept| kept - 1.0)).unwrap_or(0.0));
        // These two work on linear light.
        for (name, towards) in [("shade", 0), ("tint", 0xFF_FFFF)] {
            colour = Colour(towards).mixed(colour, share(name).map_or(1.0, |kept| kept.powf(1.0 / 2.2)));
        }
        Some((colour, share("alpha").unwrap_or(1.0)))
    }
}

impl Colour {
    fn channels(self) -> [f64; 3] {
        [16, 8, 0].map(|shift| f64::from((self.0 >> shift) & 0xFF) / 255.0)
    }

    fn from_channels(channels: [f64; 3]) -> Self {
        Self(channels.iter().fold(0, |rgb, channel| rgb << 8 | u32::from((channel * 255.0).round() as u8)))
    }

    /// Moves the lightness towards white or black, keeping hue and saturation.
    pub(super) fn tinted(self, tint: f64) -> Self {
        let channels = self.channels();
        let old = (channels.into_iter().fold(0.0, f64::max) + channels.into_iter().fold(1.0, f64::min)) / 2.0;
        let new = old + tint * if tint < 0.0 { old } else { 1.0 - old };
        let room = |lightness: f64| 1.0 - (2.0 * lightness - 1.0).abs();
        let scale = if room(old) > 0.0 { room(new) / room(old) } else { 0.0 };
        Self::from_channels(channels.map(|channel| new + (channel - old) * scale))
    }

    /// This colour with a share of another.
    pub fn mixed(self, other: Self, share: f64) -> Self {
        let (own, other) = (self.channels(), other.channels());
        Self::from_channels([0, 1, 2].map(|index| own[index] + (other[index] - own[index]) * share))
    }
}
