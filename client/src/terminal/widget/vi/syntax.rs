//! Reads the keys of vi's normal mode as commands.

use std::iter::Peekable;
use std::str::Chars;

/// No draft has use for a larger count.
const MAX_COUNT: usize = 1000;

#[derive(Clone, Copy)]
pub struct Command {
    pub count: usize,
    pub action: Action,
}

#[derive(Clone, Copy)]
pub enum Action {
    Move(Motion),
    /// `d`, `c` or `y`, and what it works on.
    Operate(char, Target),
    Replace(char),
    /// Any other command of one key.
    Other(char),
}

#[derive(Clone, Copy)]
pub enum Motion {
    Key(char),
    /// `f`, `F`, `t` or `T`, and the character to find.
    Find(char, char),
}

#[derive(Clone, Copy)]
pub enum Target {
    Motion(Motion),
    Lines,
    /// `i` or `a`, and the key that names the object.
    Object(char, char),
}

/// Gives nothing while the command lacks keys.
pub fn parse(keys: &str) -> Option<Command> {
    let mut keys = keys.chars().peekable();
    let mut count = number(&mut keys);
    let operate = |operator, key| Action::Operate(operator, Target::Motion(Motion::Key(key)));
    let action = match keys.next()? {
        operator @ ('d' | 'c' | 'y') => {
            count = (count * number(&mut keys)).min(MAX_COUNT);
            let target = match keys.next()? {
                key if key == operator => Target::Lines,
                extent @ ('i' | 'a') => Target::Object(extent, keys.next()?),
                key => Target::Motion(motion(key, &mut keys)?),
            };
            Action::Operate(operator, target)
        }
        'x' => operate('d', 'l'),
        'X' => operate('d', 'h'),
        's' => operate('c', 'l'),
        'D' => operate('d', '$'),
        'C' => operate('c', '$'),
        'S' => Action::Operate('c', Target::Lines),
        'Y' => Action::Operate('y', Target::Lines),
        'r' => Action::Replace(keys.next()?),
        key if "hl wWbBeE0^$gGfFtT;,".contains(key) => Action::Move(motion(key, &mut keys)?),
        key => Action::Other(key),
    };
    Some(Command { count, action })
}

fn motion(key: char, keys: &mut Peekable<Chars>) -> Option<Motion> {
    Some(match key {
        'f' | 'F' | 't' | 'T' => Motion::Find(key, keys.next()?),
        // Of the commands that start with `g`, only `gg` is known.
        'g' if keys.next()? != 'g' => Motion::Key('?'),
        _ => Motion::Key(key),
    })
}

/// A leading `0` is a motion, and no count.
fn number(keys: &mut Peekable<Chars>) -> usize {
    let mut number = 0;
    while let Some(digit) = keys.peek().and_then(|key| key.to_digit(10))
        && (digit > 0 || number > 0)
    {
        number = (number * 10 + digit as usize).min(MAX_COUNT);
        keys.next();
    }
    number.max(1)
}
