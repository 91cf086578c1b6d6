//! Tells flags from operands, as GNU programs do.

/// The flags that a program may be given.
#[derive(Clone, Copy)]
pub struct Flags {
    /// As for `getopt`: a `:` follows a letter that takes a value. Digits always pass.
    pub short: &'static str,
    /// Names between spaces. One that ends in `=` takes the next word, unless it has a value
    /// attached.
    pub long: &'static str,
}

#[derive(Default)]
pub struct Arguments<'a> {
    flags: Vec<(&'a str, Option<&'a str>)>,
    pub operands: Vec<&'a str>,
}

impl Flags {
    /// Sorts words into flags and operands. It gives `None` if a flag is not one of these.
    pub fn read<'a>(self, words: &[&'a str]) -> Option<Arguments<'a>> {
        let mut arguments = Arguments::default();
        let mut words = words.iter().copied();
        while let Some(word) = words.next() {
            if word == "--" {
                arguments.operands.extend(&mut words);
            } else if let Some(flag) = word.strip_prefix("--") {
                let (name, mut value) = match flag.split_once('=') {
                    Some((name, value)) => (name, Some(value)),
                    None => (flag, None),
                };
                let mut long = self.long.split_whitespace();
                let known = long.find(|known| known.trim_end_matches('=') == name)?;
                if value.is_none() && known.ends_with('=') {
                    value = Some(words.next()?);
                }
                arguments.flags.push((name, value));
            } else if let Some(cluster) = word.strip_prefix('-')
                && !cluster.is_empty()
            {
                self.read_cluster(cluster, &mut words, &mut arguments)?;
            } else {
                arguments.operands.push(word);
            }
        }
        Some(arguments)
    }

    /// Reads short flags that are written together, as in `-rn`.
    fn read_cluster<'a>(
        self,
        mut cluster: &'a str,
        words: &mut impl Iterator<Item = &'a str>,
        arguments: &mut Arguments<'a>,
    ) -> Option<()> {
        while !cluster.is_empty() {
            let (letter, rest) = cluster.split_at_checked(1)?;
            if letter == ":" {
                return None;
            }
            cluster = rest;
            if letter.parse::<u8>().is_ok() {
                continue;
            }
            let (_, after_letter) = self.short.split_once(letter)?;
            if after_letter.starts_with(':') {
                let value = if rest.is_empty() { words.next()? } else { rest };
                arguments.flags.push((letter, Some(value)));
                break;
            }
            arguments.flags.push((letter, None));
        }
        Some(())
    }
}

impl<'a> Arguments<'a> {
    /// Whether any of these flags, named between spaces, was given.
    pub fn has(&self, names: &str) -> bool {
        self.named(names).next().is_some()
    }

    pub fn values_of(&self, names: &str) -> impl Iterator<Item = &'a str> {
        self.named(names).flatten()
    }

    fn named(&self, names: &str) -> impl Iterator<Item = Option<&'a str>> {
        let is_named = move |flag: &str| names.split(' ').any(|name| name == flag);
        self.flags.iter().filter(move |(flag, _)| is_named(flag)).map(|(_, value)| *value)
    }
}
