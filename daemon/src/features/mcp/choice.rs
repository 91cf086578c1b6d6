//! The key `tools` of a server, which chooses among its tools.

/// A tool has two names: the server's own, and the one under which it is offered.
type Names<'a> = [&'a str; 2];

/// A list that only leaves tools out starts from all of them.
pub fn offers(terms: &[String], tool: Names) -> bool {
    let (excluding, including): (Vec<_>, Vec<_>) =
        terms.iter().partition(|term| term.starts_with('-'));
    let starts_from_all = including.is_empty() && !excluding.is_empty();
    let is_included = starts_from_all || including.iter().any(|term| matches(term, tool));
    is_included && !excluding.iter().any(|term| matches(term, tool))
}

/// Whether a term is about this tool. One `*` in it stands for any text.
pub fn matches(term: &str, tool: Names) -> bool {
    let pattern = term.strip_prefix(['-', '+']).unwrap_or(term);
    tool.iter().any(|name| match pattern.split_once('*') {
        Some((start, end)) => name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => *name == pattern,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terms_add_tools_and_leave_them_out() {
        for (terms, expected) in [
            ("", ""),
            ("*", "get_a get_b put_a"),
            ("get_a s_put_a", "get_a put_a"),
            ("-*_a", "get_b"),
            ("-get_b get_*", "get_a"),
            ("get", ""),
        ] {
            let list: Vec<_> = terms.split_whitespace().map(String::from).collect();
            let mut tools = vec!["get_a", "get_b", "put_a"];
            tools.retain(|tool| offers(&list, [tool, &format!("s_{tool}")]));
            assert_eq!(tools.join(" "), expected, "{terms}");
        }
    }
}
