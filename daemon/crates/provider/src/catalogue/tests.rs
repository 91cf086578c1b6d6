//! The table as it is shipped, and how names are found in it.

use super::*;

#[test]
fn every_row_of_the_table_is_read_and_it_stays_small() {
    let rows = TABLE.lines().filter(|line| line.contains('\t')).count();
    assert!(rows > 500);
    assert_eq!(all_entries().count(), rows);
    assert!(TABLE.len() < 200_000);
}

#[test]
fn a_name_is_found_in_the_form_of_any_gateway() {
    for name in [
        "claude-haiku-4-5",
        "Anthropic/Claude-Haiku-4.5:nitro",
        "us.anthropic.claude-haiku-4-5-20251001-v1:0",
        "claude-haiku-4-5@20251001",
        "claude-haiku-4-5-2031-01-01",
        "anthropic/claude-haiku-4-5-maas",
    ] {
        let entry = figures("gateway.example", name).expect(name);
        assert_eq!((entry.window, entry.pricing.unwrap().input), (200_000, 1.0), "{name}");
    }
    for name in ["", "claude", "claude-haiku-4", "claude-haiku-4-5-2", "/", "é.é-20é"] {
        assert!(figures("gateway.example", name).is_none(), "{name}");
    }
}

#[test]
fn the_prices_of_one_host_hold_for_no_other() {
    let model = "openai/gpt-oss-120b";
    assert!(figures("api.groq.com", model).is_some());
    assert!(figures("notgroq.com", model).is_none());
    assert!(!namesake(model).unwrap().thinking.can_stop);
}

#[test]
fn current_models_lead_and_what_cannot_chat_trails() {
    let mut names =
        ["x-Embed", "other", "claude-opus-4-7", "claude-opus-5-6", "claude-sonnet-5-6", "another"];
    sort_best_first(&mut names, "api.anthropic.com", |name| name);
    assert_eq!(
        names,
        ["claude-sonnet-5-6", "claude-opus-5-6", "claude-opus-4-7", "other", "another", "x-Embed"]
    );
}
