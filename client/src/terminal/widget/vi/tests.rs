use crossterm::event::KeyCode;

use super::*;

/// `|` stands before the character under the cursor, and `⎋` is Esc.
fn after(text: &str, keys: &str) -> String {
    let mut editor = Editor::default();
    editor.set_shown(&text.replace('|', ""), text.chars().take_while(|it| *it != '|').count());
    let mut vi = Vi { is_normal: true, ..Vi::default() };
    for key in keys.chars() {
        if key == '⎋' {
            vi.escape(&mut editor);
        } else if vi.is_inserting() {
            editor.key(KeyCode::Char(key).into());
        } else {
            vi.command(key, &mut editor);
        }
    }
    let mut field = read(&editor);
    field.text.insert(field.cursor, '|');
    String::from_iter(field.text)
}

#[test]
fn commands_do_what_they_do_in_vi() {
    for (text, keys, expected) in [
        ("|one two.x three", "2w", "one two|.x three"),
        ("|one two.x three", "2W", "one two.x |three"),
        ("one two thre|e", "2b", "one |two three"),
        ("|one two", "ee", "one tw|o"),
        ("|a,b,c,d", "f,;;,", "a,b|,c,d"),
        ("|one two", "dw", "|two"),
        ("one |two\nthree", "dw", "one| \nthree"),
        ("|one two three", "cwx⎋w.", "x |x three"),
        ("|one two three", "d2e", "| three"),
        ("f(a, (|b), c)", "da(di(", "f(|)"),
        ("|say \"it\" now", "ci\"é⎋", "say \"|é\" now"),
        ("one t|wo three", "daw", "one |three"),
        ("a\n|b\nc", "ddp", "a\nc\n|b"),
        ("a\nb\n|c", "dk", "|a"),
        ("|a\nb", "dGu", "|a\nb"),
        ("|ab", "xp", "b|a"),
        ("|abc", "2~rx", "AB|x"),
        ("|a\n  b", "J", "a| b"),
        ("|a", "ob⎋Oc⎋ggA!⎋", "a|!\nc\nb"),
        ("a|b", "dq5rxfz", "a|b"),
    ] {
        assert_eq!(after(text, keys), expected, "{keys} in {text:?}");
    }
}

#[test]
fn no_keys_make_it_panic() {
    let keys: Vec<_> =
        "hjkl wWbBeE0^$gGfFtT;,dcyxXsSDCYrpPJ~u.iaIAoO23(\"日⎋⎋⎋⎋⎋⎋".chars().collect();
    let mut random = fastrand::Rng::with_seed(1);
    for text in ["|", "|\n\n", "a (b \"c\") |日本\n\n  d.e \n"].repeat(200) {
        let typed: String = (0..30).map(|_| keys[random.usize(..keys.len())]).collect();
        assert_eq!(after(text, &typed).matches('|').count(), 1);
    }
}
