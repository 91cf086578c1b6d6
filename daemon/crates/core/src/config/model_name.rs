//! Names of the form `INSTANCE/MODEL`.

const MAX_BYTES: usize = 512;

/// Splits a name after the longest of these instances that it starts with. Both parts may have
/// slashes of their own.
pub fn split<'name, 'instance>(
    name: &'name str,
    instances: impl Iterator<Item = &'instance String>,
) -> Option<(&'instance str, &'name str)> {
    let splits = instances.filter_map(|instance| {
        let model = name.strip_prefix(instance.as_str())?.strip_prefix('/')?;
        Some((instance.as_str(), model))
    });
    splits.max_by_key(|(instance, _)| instance.len())
}

/// A name may come from a project's files, so it must not get a variable's value sent to a server.
/// Nor may it lead a request to another path, where it is part of the URL.
pub fn is_valid(model: &str) -> bool {
    let is_trimmed = !model.is_empty() && model.trim() == model;
    is_trimmed
        && model.len() <= MAX_BYTES
        && !model.contains("${")
        && !model.contains("..")
        && !model.contains('%')
        && !model.contains(char::is_control)
}
