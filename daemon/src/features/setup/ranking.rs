//! Orders an endpoint's models by how well they suit an agent, going by their names.

use std::cmp::Reverse;

const NOT_FOR_CHAT: [&str; 9] =
    ["audio", "dall-e", "embed", "image", "moderation", "realtime", "rerank", "tts", "whisper"];

/// The favourites come first, newest first, and what can't chat last. The rest keep their order.
pub fn best_first(mut models: Vec<String>, favourite: Option<&str>) -> Vec<String> {
    models.sort_by_cached_key(|model| {
        let version = favourite.and_then(|start| version(model.strip_prefix(start)?));
        let name = model.to_lowercase();
        (Reverse(version), NOT_FOR_CHAT.iter().any(|word| name.contains(word)))
    });
    models
}

/// The numbers of `4.5` or `4-5-20250929`, without the date. A word marks a special model.
fn version(text: &str) -> Option<Vec<u32>> {
    let numbers: Option<Vec<u32>> = text.split(['.', '-']).map(|part| part.parse().ok()).collect();
    Some(numbers?.into_iter().take_while(|number| *number < 100).collect())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_newest_favourite_leads_and_what_cannot_chat_trails() {
        let listed = "x-Embed m-4-20250514 other m-5-mini m-4.10 m-4-5-20250929";
        let ranked = super::best_first(listed.split(' ').map(Into::into).collect(), Some("m-"));
        assert_eq!(ranked.join(" "), "m-4.10 m-4-5-20250929 m-4-20250514 other m-5-mini x-Embed");
    }
}
