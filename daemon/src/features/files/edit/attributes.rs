//! Copies extended attributes, in which Linux also keeps ACLs and security labels.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use rustix::fs::{XattrFlags, getxattr, listxattr, removexattr, setxattr};
use rustix::io::Errno;

/// Linux allows this many bytes for a value, and for the list of a file's names.
const MAX_BYTES: usize = 64 * 1024;
/// These attributes vouch for a file's content, so they must not pass to other content.
const CONTENT_ATTRIBUTES: [&[u8]; 3] = [b"security.capability", b"security.evm", b"security.ima"];

/// Gives `to` exactly the attributes of `from`.
pub fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let wanted = read(from)?;
    let present = read(to)?;
    // A new file inherits its folder's default ACL, which the old file may not have.
    for name in present.keys() {
        if !wanted.contains_key(name) {
            removexattr(to, name.as_slice())?;
        }
    }
    for (name, value) in &wanted {
        if present.get(name) != Some(value) {
            setxattr(to, name.as_slice(), value, XattrFlags::empty())?;
        }
    }
    Ok(())
}

fn read(path: &Path) -> io::Result<BTreeMap<Vec<u8>, Vec<u8>>> {
    let mut names = vec![0; MAX_BYTES];
    let length = match listxattr(path, &mut names[..]) {
        Err(Errno::NOTSUP) => 0,
        listed => listed?,
    };
    let mut attributes = BTreeMap::new();
    for name in names[..length].split(|byte| *byte == 0) {
        if !name.is_empty() && !CONTENT_ATTRIBUTES.contains(&name) {
            let mut value = vec![0; MAX_BYTES];
            let length = getxattr(path, name, &mut value[..])?;
            value.truncate(length);
            attributes.insert(name.to_vec(), value);
        }
    }
    Ok(attributes)
}
