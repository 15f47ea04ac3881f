//! A flame graph in one SVG file. It reads as a picture anywhere, and in a browser zooms and searches.

use std::fmt::Write;

use crate::Profile;

const WIDTH: f64 = 1200.0;
const ROW: usize = 18;
const TOP: usize = 56;
const MAX_DEPTH: usize = 400;
/// A frame with less of the whole is left out.
const LEAST_SHARE: f64 = 1e-4;
/// As in the script.
const CHARACTER_WIDTH: f64 = 7.3;

struct Frame<'a> {
    name: &'a str,
    depth: usize,
    start: f64,
    time: f64,
    is_in_plugin: bool,
}

impl Profile {
    /// Callers are above their callees, and a frame's width is its share of the time.
    pub fn svg(&self, title: &str) -> String {
        let frames = self.lay_out();
        let total = frames[0].time.max(1.0);
        let shown = || {
            frames
                .iter()
                .filter(|frame| frame.time / total >= LEAST_SHARE)
        };
        let height = TOP + ROW * (shown().map(|frame| frame.depth).max().unwrap_or(0) + 2);
        let title = escape(title);
        let mut svg = format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" font-family="monospace" font-size="12">
<title>{title}</title>
<style>.frame, .button {{ cursor: pointer }} .frame rect {{ stroke: white; stroke-width: 0.5 }} .frame text {{ pointer-events: none }} .found rect {{ fill: #e879f9 }}</style>
<rect width="100%" height="100%" fill="white"/>
<text x="4" y="20" font-size="16">{title}</text>
<text id="status" x="4" y="44">Orange is millrace, green a plugin, and blue is waiting. Click a frame to zoom in, and `all` to zoom out.</text>
<text id="search" class="button" x="1196" y="20" text-anchor="end" text-decoration="underline">Search (/)</text>
"#
        );
        for frame in shown() {
            let (start, share, y) = (
                frame.start / total,
                frame.time / total,
                TOP + ROW * frame.depth,
            );
            let (x, width, name) = (start * WIDTH, share * WIDTH, escape(frame.name));
            let _ = writeln!(
                svg,
                r#"<g class="frame" data-name="{name}" data-start="{start:.9}" data-share="{share:.9}"><title>{name}: {:.3} s, {:.1}%</title><rect x="{x:.2}" y="{y}" width="{width:.2}" height="{ROW}" fill="{}"/><text x="{:.2}" y="{}">{}</text></g>"#,
                frame.time / 1e6,
                share * 100.0,
                frame.colour(),
                x + 3.0,
                y + 13,
                escape(&label(frame.name, width)),
            );
        }
        svg + "<script><![CDATA[\n" + include_str!("flame.js") + "]]></script>\n</svg>\n"
    }

    /// The first frame is the root.
    fn lay_out(&self) -> Vec<Frame<'_>> {
        let mut stacks: Vec<(Vec<&str>, f64)> = self
            .stacks
            .iter()
            .map(|(stack, time)| (stack.split(';').take(MAX_DEPTH).collect(), *time as f64))
            .collect();
        stacks.sort_by(|a, b| a.0.cmp(&b.0));
        let mut frames = vec![Frame {
            name: "all",
            depth: 0,
            start: 0.0,
            time: 0.0,
            is_in_plugin: false,
        }];
        // The frames of the last stack, which the next may share.
        let mut open = vec![0];
        for (names, time) in stacks {
            let shared = open[1..]
                .iter()
                .zip(&names)
                .take_while(|(frame, name)| frames[**frame].name == **name)
                .count();
            open.truncate(1 + shared);
            for name in &names[shared..] {
                let is_in_plugin = *name == "[plugin]" || frames[open[open.len() - 1]].is_in_plugin;
                frames.push(Frame {
                    name,
                    depth: open.len(),
                    start: frames[0].time,
                    time: 0.0,
                    is_in_plugin,
                });
                open.push(frames.len() - 1);
            }
            open.iter().for_each(|frame| frames[*frame].time += time);
        }
        frames
    }
}

impl Frame<'_> {
    fn colour(&self) -> String {
        let shade = self.name.bytes().fold(0_u32, |hash, byte| {
            hash.wrapping_mul(31).wrapping_add(byte.into())
        }) % 40;
        let (red, green, blue) = match self.name {
            name if name.starts_with('[') && name != "[plugin]" => {
                (140 + shade, 185 + shade / 2, 245)
            }
            _ if self.is_in_plugin => (120 + shade, 205 + shade / 2, 130),
            _ => (250, 165 + shade, 90 + shade),
        };
        format!("#{red:02x}{green:02x}{blue:02x}")
    }
}

/// As much of the name's end as fits, since that is what tells functions apart.
fn label(name: &str, width: f64) -> String {
    let (room, length) = (
        ((width - 6.0) / CHARACTER_WIDTH) as usize,
        name.chars().count(),
    );
    match room {
        _ if length <= room => name.to_owned(),
        0..3 => String::new(),
        _ => ['…']
            .into_iter()
            .chain(name.chars().skip(length + 1 - room))
            .collect(),
    }
}

fn escape(text: &str) -> String {
    let plain = text.replace(char::is_control, " ");
    plain
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}
