//! Puts tool calls together from their fragments, which servers number and name in many ways.

use std::collections::HashMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::message::RawCall;
use crate::wire::decoding::arguments_of;

#[derive(Deserialize)]
pub struct Fragment {
    index: Option<i64>,
    id: Option<String>,
    function: Option<Function>,
    extra_content: Option<Value>,
}

#[derive(Default, Deserialize)]
struct Function {
    name: Option<String>,
    #[serde(default)]
    arguments: Value,
}

#[derive(Default)]
pub struct Assembler {
    /// The position of the call that has each index now.
    positions: HashMap<i64, usize>,
    /// The `extra_content` of the calls, by position.
    pub extras: Vec<Value>,
}

impl Assembler {
    pub fn add(&mut self, fragment: Fragment, calls: &mut Vec<RawCall>) {
        let function = fragment.function.unwrap_or_default();
        let piece = RawCall {
            id: fragment.id.filter(|id| id != "null").unwrap_or_default(),
            name: function.name.unwrap_or_default(),
            arguments: arguments_of(function.arguments),
        };
        let position = if piece == RawCall::default() {
            // A signature alone, or nothing at all, never opens a call.
            let Some(latest) = calls.len().checked_sub(1) else { return };
            self.position_of(fragment.index, calls).unwrap_or(latest)
        } else {
            let position = self.continued_by(&piece, fragment.index, calls).unwrap_or(calls.len());
            if let Some(index) = fragment.index {
                self.positions.insert(index, position);
            }
            position
        };
        if position == calls.len() {
            calls.push(RawCall::default());
        }
        let call = &mut calls[position];
        if call.id.is_empty() {
            call.id = piece.id;
        }
        if call.name.is_empty() {
            call.name = piece.name;
        }
        call.arguments.push_str(&piece.arguments);
        if let Some(extra) = fragment.extra_content {
            if self.extras.len() <= position {
                self.extras.resize(position + 1, Value::Null);
            }
            self.extras[position] = extra;
        }
    }

    fn position_of(&self, index: Option<i64>, calls: &[RawCall]) -> Option<usize> {
        match index {
            Some(index) => self.positions.get(&index).copied(),
            None => calls.len().checked_sub(1),
        }
    }

    /// The position of the call that `piece` belongs to, unless it opens a new one.
    fn continued_by(
        &self,
        piece: &RawCall,
        index: Option<i64>,
        calls: &[RawCall],
    ) -> Option<usize> {
        let current = self.position_of(index, calls);
        let position = match current {
            // A name under a fresh index opens a call, even with an id that was seen before.
            None if !piece.name.is_empty() => return None,
            _ if piece.id.is_empty() => current?,
            Some(current) if calls[current].id == piece.id => current,
            _ => match calls.iter().rposition(|call| call.id == piece.id) {
                Some(with_same_id) => with_same_id,
                // The id of the current call may arrive late.
                None => current.filter(|&current| calls[current].id.is_empty())?,
            },
        };
        if starts_another_call(piece, &calls[position]) { None } else { Some(position) }
    }
}

/// Tells whole calls apart where neither id nor index does.
fn starts_another_call(piece: &RawCall, call: &RawCall) -> bool {
    if piece.name.is_empty() || call.name.is_empty() {
        return false;
    }
    let is_whole = || serde_json::from_str::<IgnoredAny>(&call.arguments).is_ok();
    piece.name != call.name || (piece.arguments.starts_with('{') && is_whole())
}
