//! The cells of a record, as CSV or for a table.

use std::io::Write;

use hedgerow::Id;

use super::printable;

const STEPS: usize = 10_000;
/// Each number from 0 to 1 with four decimals and a comma, padded to the size of one store.
static SHARES: [[u8; 8]; STEPS + 1] = {
    let (mut shares, mut steps) = ([*b"1.0000, "; STEPS + 1], 0);
    while steps < STEPS {
        let [a, b, c, d] = [steps / 1000, steps / 100 % 10, steps / 10 % 10, steps % 10];
        shares[steps] =
            [b'0', b'.', b'0' + a as u8, b'0' + b as u8, b'0' + c as u8, b'0' + d as u8, b',', b' '];
        steps += 1;
    }
    shares
};

/// Where the cells of one record go.
pub enum Cells<'a> {
    /// Each cell is followed by a comma, the last of which [`Self::end`] replaces.
    Csv(&'a mut Vec<u8>),
    Table(&'a mut Vec<String>),
}

impl Cells<'_> {
    /// Adds users' text, as a spreadsheet will show it without running it.
    pub fn text(&mut self, text: &str) {
        let out = match self {
            Self::Csv(out) => out,
            Self::Table(cells) => return cells.push(text.into()),
        };
        let text = printable(text);
        let is_formula = text.trim_start().starts_with(['=', '+', '-', '@'])
            && text.len() > 1
            && text.parse::<f64>().is_err();
        let guard = if is_formula { "'" } else { "" };
        // Line ends have been spelled out, so only these two need quotes.
        if text.contains([',', '"']) {
            _ = write!(out, "\"{guard}{}\"", text.replace('"', "\"\""));
        } else {
            out.extend_from_slice(guard.as_bytes());
            out.extend_from_slice(text.as_bytes());
        }
        out.push(b',');
    }

    pub fn id(&mut self, id: &Id) {
        match id {
            Id::Row(row) => self.text(itoa::Buffer::new().format(*row)),
            Id::Name(name) => self.text(name),
        }
    }

    pub fn rating(&mut self, value: f32) {
        match self {
            Self::Csv(_) => self.text(zmij::Buffer::new().format(value)),
            Self::Table(cells) => cells.push(format!("{value:.3}")),
        }
    }

    /// Adds numbers from 0 to 1. With a score for every class, `format!` would take longer than the fast
    /// preset's predictions do.
    pub fn shares(&mut self, values: &[f32]) {
        let out = match self {
            Self::Csv(out) => out,
            Self::Table(cells) => return cells.extend(values.iter().map(|value| format!("{value:.2}"))),
        };
        let start = out.len();
        out.resize(start + 7 * values.len() + 1, 0);
        for (place, &value) in values.iter().enumerate() {
            let steps = ((f64::from(value) * STEPS as f64 + 0.5) as usize).min(STEPS);
            out[start + 7 * place..][..8].copy_from_slice(&SHARES[steps]);
        }
        out.pop();
    }

    pub(super) fn end(self) {
        if let Self::Csv(out) = self {
            out.pop();
            out.push(b'\n');
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(fill: impl FnOnce(&mut Cells)) -> String {
        let mut out = Vec::new();
        let mut cells = Cells::Csv(&mut out);
        fill(&mut cells);
        cells.end();
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn formulas_and_escapes_stay_text_while_numbers_stay_numbers() {
        let texts = ["=1+1", "@SUM(A1,\"b\")", "-1", "-", "a,b", "\x1b[2J", "a\r\nb"];
        assert_eq!(
            line(|cells| texts.iter().for_each(|text| cells.text(text))),
            "'=1+1,\"'@SUM(A1,\"\"b\"\")\",-1,-,\"a,b\",\\u{1b}[2J,a\\r\\nb\n"
        );
    }

    #[test]
    fn shares_are_written_as_the_standard_library_writes_them() {
        for value in (0..=30_011).map(|step| step as f32 / 30_011.0) {
            assert_eq!(line(|cells| cells.shares(&[value])), format!("{value:.4}\n"));
        }
    }
}
