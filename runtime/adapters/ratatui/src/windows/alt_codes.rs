//! Characters that are typed as Alt and a number, which crossterm reports only as a release.

use crossterm::event::{KeyCode, KeyEvent, KeyEventKind};

#[derive(Default)]
pub struct AltCodes {
    /// The characters whose keys are down, in lower case.
    held: Vec<char>,
}

impl AltCodes {
    /// Turns the release of a character that nobody pressed into a press.
    pub fn translate(&mut self, key: KeyEvent) -> KeyEvent {
        let KeyCode::Char(character) = key.code else { return key };
        let lower = character.to_lowercase().next().unwrap_or(character);
        let place = self.held.iter().position(|&held| held == lower);
        if !key.is_release() {
            // crossterm reports no release of a character that takes two UTF-16 units.
            if place.is_none() && character.len_utf16() == 1 {
                self.held.push(lower);
            }
        } else if !self.held.is_empty() {
            // With Shift or after a dead key, the release may name another character than the press.
            self.held.remove(place.unwrap_or(0));
        } else if can_be_alt_code(character) {
            return KeyEvent { kind: KeyEventKind::Press, ..key };
        }
        key
    }
}

/// A release also comes alone for the key that ended an editor, and may for a dead key. To act on
/// those would be worse than to miss the code of a character that most keyboards have.
fn can_be_alt_code(character: char) -> bool {
    !character.is_ascii() && !matches!(character, '¨' | '´' | '¸' | '\u{2c6}'..='\u{2dd}')
}

#[cfg(test)]
mod tests {
    use crossterm::event::KeyEventKind::{Press, Release};
    use crossterm::event::KeyModifiers;

    use super::*;

    #[test]
    fn each_character_is_typed_once() {
        let mut alt_codes = AltCodes::default();
        let keys = [
            ('q', Release),
            ('é', Release),
            ('Ü', Press),
            ('Ü', Press),
            ('ü', Release),
            ('´', Release),
            ('§', Press),
            ('3', Release),
            ('ñ', Release),
        ];
        let typed = keys.into_iter().filter_map(|(character, kind)| {
            let key = KeyEvent::new_with_kind(KeyCode::Char(character), KeyModifiers::NONE, kind);
            alt_codes.translate(key).is_press().then_some(character)
        });
        assert_eq!(typed.collect::<String>(), "éÜÜ§ñ");
    }
}
