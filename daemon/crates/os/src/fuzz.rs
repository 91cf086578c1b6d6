//! What must hold for any input to this crate's parsers. The targets in `.fuzz/` call these.

use crate::plain_text::{PlainText, clean};
use crate::screen::Screen;

/// How the reads cut a program's output changes nothing, and no escape gets to the model.
pub fn terminal(output: &str) {
    let whole = clean(output.into());
    assert!(!whole.contains(['\x1b', '\x08']));
    let mut plain = PlainText::default();
    let letters = output.split_inclusive(|_: char| true);
    let streamed: String = letters.map(|letter| plain.push(letter)).collect();
    assert_eq!(streamed + plain.flush().as_str(), whole);

    let mut screen = Screen::blank();
    let (start, end) = output.split_at(output.floor_char_boundary(output.len() / 2));
    for piece in [start, end] {
        screen.draw(piece);
        assert!(!screen.look().0.contains('\x1b'));
    }
}

#[test]
fn the_checks_hold_for_usual_input() {
    terminal("\x1b[1;31m€\x1b[0m 10%\r100%\n\x1b[7m> a\x1b[6n");
}
