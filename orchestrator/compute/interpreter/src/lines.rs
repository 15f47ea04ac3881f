//! Turns whatever bytes a process prints into log lines.

const MAX_LINE_BYTES: usize = 8 << 10;

#[derive(Default)]
pub struct Lines {
    line: Vec<u8>,
    /// Bytes of this line that were not kept.
    cut: usize,
}

impl Lines {
    /// A carriage return ends a line too, so that progress bars do not wait for their end.
    pub fn feed(&mut self, bytes: &[u8], mut emit: impl FnMut(&str)) {
        for piece in bytes.split_inclusive(|byte| b"\r\n".contains(byte)) {
            let text = piece.strip_suffix(b"\n").or(piece.strip_suffix(b"\r"));
            let ended = text.is_some();
            let text = text.unwrap_or(piece);
            let kept = text.len().min(MAX_LINE_BYTES - self.line.len());
            self.line.extend_from_slice(&text[..kept]);
            self.cut += text.len() - kept;
            if ended {
                self.flush(&mut emit);
            }
        }
    }

    pub fn flush(&mut self, mut emit: impl FnMut(&str)) {
        let Self { line, cut } = std::mem::take(self);
        let text = String::from_utf8_lossy(&line).replace('\0', "\u{fffd}");
        match cut {
            0 if text.is_empty() => {}
            0 => emit(&text),
            _ => emit(&format!("{text} … [{cut} more bytes cut]")),
        }
    }
}
