//! Cutting input into sequences, whose meaning terminput then gives.
//!
//! terminput, like crossterm, finds the end only of sequences that it knows. Left to it, an unknown
//! one would swallow the keys after it, or have its own tail typed as text. So the ends are found
//! here, by ECMA-48's grammar.

use std::collections::VecDeque;
use std::time::Duration;
use std::{mem, str};

use crossterm::event::{Event, KeyModifiers};

const ESC: u8 = 0x1b;
const BEL: u8 = 0x07;
const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";

#[derive(Debug, PartialEq)]
pub enum Parsed {
    Event(Event),
    /// The reply to a query for the cursor's position, counted from 0.
    CursorRow(u16),
    Unknown,
}

#[derive(Default)]
pub struct Parser {
    /// The start of a sequence.
    pending: Vec<u8>,
    parsed: VecDeque<Parsed>,
}

impl Parser {
    pub fn push(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            // An escape that does not end a control string starts the next sequence.
            if matches!(self.pending[..], [ESC, b']' | b'P' | b'_', .., ESC]) && byte != b'\\' {
                self.pending.pop();
                self.finish();
                self.pending.push(ESC);
            }
            if !self.can_continue_with(byte) {
                self.finish();
            }
            self.pending.push(byte);
            if self.is_complete() {
                self.finish();
            }
        }
    }

    pub fn pop(&mut self) -> Option<Parsed> {
        self.parsed.pop_front()
    }

    pub fn is_in_paste(&self) -> bool {
        self.pending.starts_with(PASTE_START)
    }

    /// How long to wait for the rest of a sequence before calling [`finish`](Self::finish).
    pub fn timeout(&self) -> Option<Duration> {
        match self.pending[..] {
            [] => None,
            // The Escape key itself waits this long.
            [ESC] => Some(Duration::from_millis(10)),
            // The rest of a paste would be taken for keys, so only a lost end may cut one short.
            _ if self.is_in_paste() => Some(Duration::from_secs(5)),
            _ => Some(Duration::from_millis(250)),
        }
    }

    /// Takes the pending bytes as all that there is of their sequence.
    pub fn finish(&mut self) {
        let is_complete = self.is_complete();
        let sequence = mem::take(&mut self.pending);
        let parsed = match &sequence[..] {
            [] => return,
            [ESC] => decode(&sequence),
            &[ESC, key] => decode(&[key]).map(with_alt),
            _ if sequence.starts_with(PASTE_START) => {
                let text = &sequence[PASTE_START.len()..];
                let text = text.strip_suffix(PASTE_END).unwrap_or(text);
                Some(Event::Paste(String::from_utf8_lossy(text).into_owned()))
            }
            _ if !is_complete => None,
            [ESC, b']' | b'P' | b'_', ..] => None,
            [ESC, b'[', position @ .., b'R'] if position.contains(&b';') => {
                let row = numbers(position).next().flatten().and_then(|row| row.checked_sub(1));
                return self.parsed.push_back(row.map_or(Parsed::Unknown, Parsed::CursorRow));
            }
            // Mouse positions count from 1, and terminput overflows on a 0.
            [ESC, b'[', report @ .., b'M' | b'm']
                if numbers(report).skip(1).any(|n| n == Some(0)) =>
            {
                None
            }
            [ESC, b'[', b'M', _, position @ ..] if position.iter().any(|&byte| byte <= b' ') => {
                None
            }
            _ => decode(&sequence),
        };
        self.parsed.push_back(parsed.map_or(Parsed::Unknown, Parsed::Event));
    }

    fn can_continue_with(&self, byte: u8) -> bool {
        match self.pending[..] {
            _ if self.is_in_paste() => true,
            [] | [ESC, b'[', b'M', ..] => true,
            [ESC] => byte != ESC,
            [ESC, b'[' | b'O', ..] => matches!(byte, b' '..=b'~'),
            [ESC, b']' | b'P' | b'_'] => !byte.is_ascii_control(),
            [ESC, b']' | b'P' | b'_', ..] => matches!(byte, ESC | BEL) || !byte.is_ascii_control(),
            // Anything else is the start of a character in UTF-8.
            _ => matches!(byte, 0x80..=0xbf),
        }
    }

    fn is_complete(&self) -> bool {
        match &self.pending[..] {
            _ if self.is_in_paste() => self.pending.ends_with(PASTE_END),
            [] | [ESC] | [ESC, b'[' | b'O'] => false,
            // The oldest mouse report has three raw bytes.
            [ESC, b'[', b'M', report @ ..] => report.len() == 3,
            // The Linux console's function keys have a second bracket.
            [ESC, b'[', b'['] => false,
            // rxvt ends some shifted keys with a dollar sign.
            [ESC, b'[', number @ .., b'$'] => number.iter().all(u8::is_ascii_digit),
            [ESC, b'[' | b'O', .., last] => matches!(last, b'@'..=b'~'),
            [ESC, b']' | b'P' | b'_', text @ ..] => matches!(text, [.., BEL] | [.., ESC, b'\\']),
            [ESC, character @ ..] | character => {
                !str::from_utf8(character).is_err_and(|error| error.error_len().is_none())
            }
        }
    }
}

fn decode(sequence: &[u8]) -> Option<Event> {
    terminput_crossterm::to_crossterm(terminput::Event::parse_from(sequence).ok()??).ok()
}

fn with_alt(mut event: Event) -> Event {
    if let Event::Key(key) = &mut event {
        key.modifiers |= KeyModifiers::ALT;
    }
    event
}

fn numbers(parameters: &[u8]) -> impl Iterator<Item = Option<u16>> {
    parameters.split(|&byte| byte == b';').map(|number| str::from_utf8(number).ok()?.parse().ok())
}

#[cfg(test)]
mod tests {
    use crossterm::event::{KeyCode, KeyEvent};

    use super::*;

    fn parse(bytes: &[u8]) -> Vec<Event> {
        let mut parser = Parser::default();
        parser.push(bytes);
        parser.finish();
        let events = parser.parsed.into_iter().filter_map(|parsed| match parsed {
            Parsed::Event(event) => Some(event),
            Parsed::CursorRow(_) | Parsed::Unknown => None,
        });
        events.collect()
    }

    fn key(code: KeyCode, modifiers: KeyModifiers) -> Event {
        Event::Key(KeyEvent::new(code, modifiers))
    }

    #[test]
    fn keys_are_those_that_crossterm_gives() {
        use {KeyCode::*, KeyModifiers as With};
        for (bytes, code, modifiers) in [
            ("\r", Enter, With::NONE),
            ("\n", Char('j'), With::CONTROL),
            ("\x7f", Backspace, With::NONE),
            ("É", Char('É'), With::SHIFT),
            ("\x1b", Esc, With::NONE),
            ("\x1bé", Char('é'), With::ALT),
            ("\x1b[", Char('['), With::ALT),
            ("\x1b]", Char(']'), With::ALT),
            ("\x1b[Z", BackTab, With::SHIFT),
            ("\x1bOP", F(1), With::NONE),
            ("\x1b[[B", F(2), With::NONE),
            ("\x1b[1;5C", Right, With::CONTROL),
            ("\x1b[3~", Delete, With::NONE),
        ] {
            assert_eq!(parse(bytes.as_bytes()), [key(code, modifiers)], "{bytes:?}");
        }
        assert_eq!(parse(b"\x1b\x1b"), [key(Esc, With::NONE), key(Esc, With::NONE)]);
    }

    #[test]
    fn an_unknown_sequence_gives_nothing_and_takes_nothing_after_it() {
        for unknown in [
            &b"\x1b[E"[..],
            b"\x1bOE",
            b"\x1bO2E",
            b"\x1b[?997;1n",
            b"\x1b[>1;10;0c",
            b"\x1b[?2026;2$y",
            b"\x1b[3$",
            b"\x1b[<0;0;0M",
            b"\x1b]11;rgb:0/0/0\x07",
            b"\x1bP>|xterm\x1b\\",
            b"\xff",
            b"\xe2\x82",
        ] {
            let events = parse(&[unknown, b"q"].concat());
            assert_eq!(events, [key(KeyCode::Char('q'), KeyModifiers::NONE)], "{unknown:?}");
        }
    }

    #[test]
    fn no_input_panics_or_hides_the_next_sequence() {
        let alphabet = b"\x1b[O<;:01Mu~R$]\xc3 ";
        let up = key(KeyCode::Up, KeyModifiers::NONE);
        for start in ["", "\x1b[", "\x1b[1;", "\x1b[<0;", "\x1b[32;"] {
            for number in 0..1 << 16 {
                let noise = [0, 4, 8, 12].map(|shift| alphabet[number >> shift & 15]);
                // The oldest mouse report may take any three bytes.
                let events = parse(&[start.as_bytes(), &noise, b"\0\0\0\x1b[A"].concat());
                assert_eq!(events.last(), Some(&up), "{start:?} {noise:?}");
            }
        }
    }

    #[test]
    fn a_paste_is_text_whatever_it_holds_and_even_without_its_end() {
        let paste = Event::Paste("a\r\x1b[A\u{fffd}".into());
        assert_eq!(parse(b"\x1b[200~a\r\x1b[A\xff\x1b[201~"), std::slice::from_ref(&paste));
        assert_eq!(parse(b"\x1b[200~a\r\x1b[A\xff"), [paste]);
    }
}
