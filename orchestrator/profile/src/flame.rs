//! A flame graph in one SVG file. It reads as a picture anywhere, and zooms and searches in a
//! browser. inferno escapes every name, and puts none in its script.

use inferno::flamegraph::{self, Direction, Options, Palette, color::MultiPalette};

use crate::Profile;

const MAX_DEPTH: usize = 400;
const LEGEND: &str = "Orange is millrace, green a plugin, and blue is waiting. Click a frame to \
                      zoom in, and press Ctrl-F to search.";

// The palette colours a frame by a suffix, which is not shown. Every frame has one, so a name that
// ends in a number is never taken for a count.
const ORANGE: &str = "_[k]";
const GREEN: &str = "_[j]";
const BLUE: &str = "_[i]";

impl Profile {
    /// Callers are above their callees, and a frame's width is its share of the time.
    pub fn svg(&self, title: &str) -> String {
        let mut lines = Vec::new();
        for (stack, time) in &self.stacks {
            // An executor may report any time, and the sum must not overflow.
            let time = (*time).min(u64::MAX / self.stacks.len() as u64);
            lines.push(format!("{} {time}", coloured(stack)));
        }
        if lines.is_empty() {
            lines.push(format!("[nothing recorded]{BLUE} 1"));
        }

        let mut options = Options::default();
        options.title = title.replace(char::is_control, " ");
        options.subtitle = Some(LEGEND.to_owned());
        options.count_name = "µs".to_owned();
        options.direction = Direction::Inverted;
        options.colors = Palette::Multi(MultiPalette::Java);
        options.deterministic = true;
        let mut svg = Vec::new();
        // Given no line that it can use, it fails, but first draws a picture that says so.
        let _ = flamegraph::from_lines(&mut options, lines.iter().map(String::as_str), &mut svg);
        String::from_utf8_lossy(&svg).into_owned()
    }
}

fn coloured(stack: &str) -> String {
    let mut frames = Vec::new();
    let mut code_colour = ORANGE;
    for name in stack.split(';').take(MAX_DEPTH) {
        if name == "[plugin]" {
            code_colour = GREEN;
        }
        let is_state = name.starts_with('[') && name != "[plugin]";
        let colour = if is_state { BLUE } else { code_colour };
        frames.push(format!("{name}{colour}"));
    }
    frames.join(";")
}
