//! What one daemon passes to the next about something that stays open, such as a job.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

use anyhow::{Context, Result, anyhow};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::descriptor;

/// Values and descriptors by name. It may hold secrets, so it is never stored. A later version
/// reads it, so the names never change, and a new field of a value needs a default.
#[derive(Default, Serialize, Deserialize)]
pub struct Parcel {
    values: Map<String, Value>,
    descriptors: BTreeMap<String, Slot>,
}

/// Only its name is serialised. [`Parcel::send_descriptors`] passes the descriptor.
#[derive(Serialize, Deserialize)]
struct Slot {
    #[serde(skip)]
    descriptor: Option<OwnedFd>,
}

impl Parcel {
    pub fn put(&mut self, name: &str, value: impl Serialize) -> Result<()> {
        self.values.insert(name.into(), serde_json::to_value(value)?);
        Ok(())
    }

    pub fn has(&self, name: &str) -> bool {
        self.values.contains_key(name) || self.descriptors.contains_key(name)
    }

    pub fn take<T: DeserializeOwned>(&mut self, name: &str) -> Result<T> {
        // The parser's own message may quote a secret.
        serde_json::from_value(self.values.remove(name).unwrap_or_default())
            .map_err(|_| anyhow!("this version can't read its {name}"))
    }

    /// Adds a copy of a descriptor.
    pub fn put_descriptor(&mut self, name: &str, descriptor: impl AsFd) -> Result<()> {
        let descriptor = Some(descriptor.as_fd().try_clone_to_owned()?);
        self.descriptors.insert(name.into(), Slot { descriptor });
        Ok(())
    }

    pub fn take_descriptor(&mut self, name: &str) -> Result<OwnedFd> {
        let slot = self.descriptors.remove(name);
        slot.and_then(|slot| slot.descriptor).with_context(|| format!("its {name} is missing"))
    }

    pub fn send_descriptors(parcels: &[Self], socket: &UnixStream) -> io::Result<()> {
        let slots = parcels.iter().flat_map(|parcel| parcel.descriptors.values());
        let all: Vec<_> = slots.flat_map(|slot| &slot.descriptor).map(AsFd::as_fd).collect();
        for some in all.chunks(descriptor::MAX_IN_MESSAGE) {
            descriptor::send(socket, some)?;
        }
        Ok(())
    }

    /// Gives parcels that were just deserialised their descriptors back.
    pub fn receive_descriptors(parcels: &mut [Self], socket: &UnixStream) -> io::Result<()> {
        let slots = parcels.iter_mut().flat_map(|parcel| parcel.descriptors.values_mut());
        for some in slots.collect::<Vec<_>>().chunks_mut(descriptor::MAX_IN_MESSAGE) {
            let received = descriptor::receive_some(socket)?;
            if received.len() != some.len() {
                return Err(io::Error::other("some descriptors were not passed on"));
            }
            for (slot, descriptor) in some.iter_mut().zip(received) {
                slot.descriptor = Some(descriptor);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};

    use super::*;

    #[test]
    fn each_descriptor_gets_back_to_its_parcel_over_several_messages() {
        let mut sent = Vec::new();
        for number in 0..=u8::MAX {
            let (reader, mut writer) = io::pipe().unwrap();
            writer.write_all(&[number]).unwrap();
            let mut parcel = Parcel::default();
            parcel.put("number", number).unwrap();
            parcel.put_descriptor("pipe", reader).unwrap();
            sent.push(parcel);
        }
        let (ours, theirs) = UnixStream::pair().unwrap();
        let json = serde_json::to_string(&sent).unwrap();
        Parcel::send_descriptors(&sent, &ours).unwrap();
        drop(sent);

        let mut received: Vec<Parcel> = serde_json::from_str(&json).unwrap();
        Parcel::receive_descriptors(&mut received, &theirs).unwrap();

        for mut parcel in received {
            let mut byte = [0];
            let mut pipe = io::PipeReader::from(parcel.take_descriptor("pipe").unwrap());
            pipe.read_exact(&mut byte).unwrap();
            assert_eq!(byte[0], parcel.take::<u8>("number").unwrap());
        }
    }
}
