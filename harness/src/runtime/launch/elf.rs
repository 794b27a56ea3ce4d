//! Whether a Linux executable is all there.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

/// How a little-endian ELF file of 64 bits starts.
const MAGIC: &[u8] = b"\x7fELF\x02\x01";
/// The type of a section that takes no room in the file.
const NO_BITS: u64 = 8;

/// Whether the file ends before what its headers describe does. One of another format never does.
pub(super) fn is_truncated(path: &Path) -> bool {
    let check = File::open(path).and_then(|file| read_to_the_last_section(&file));
    check.is_err_and(|error| error.kind() == io::ErrorKind::UnexpectedEof)
}

fn read_to_the_last_section(file: &File) -> io::Result<()> {
    let number = |at: u64, width: usize| {
        let mut bytes = [0; 8];
        file.read_exact_at(&mut bytes[..width], at).map(|()| u64::from_le_bytes(bytes))
    };
    if !number(0, MAGIC.len())?.to_le_bytes().starts_with(MAGIC) {
        return Ok(());
    }
    let (table, entry_size, sections) = (number(0x28, 8)?, number(0x3a, 2)?, number(0x3c, 2)?);
    let mut end = table.saturating_add(entry_size * sections);
    number(end.saturating_sub(1), 1)?;
    for entry in (0..sections).map(|index| table + index * entry_size) {
        if number(entry + 4, 4)? != NO_BITS {
            end = end.max(number(entry + 0x18, 8)?.saturating_add(number(entry + 0x20, 8)?));
        }
    }
    number(end.saturating_sub(1), 1).map(drop)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    /// As Go writes it: the table of sections first, and then one of 100 bytes.
    fn executable() -> Vec<u8> {
        let mut bytes = [MAGIC, &[0; 222]].concat();
        for (at, value) in [(0x28, 64), (0x3a, 64), (0x3c, 1), (64 + 0x18, 128), (64 + 0x20, 100)] {
            bytes[at] = value;
        }
        bytes
    }

    #[rstest]
    #[case::whole(executable(), false)]
    #[case::last_byte_missing(executable()[..227].to_vec(), true)]
    #[case::within_the_table(executable()[..100].to_vec(), true)]
    #[case::within_the_header(executable()[..10].to_vec(), true)]
    #[case::empty(Vec::new(), true)]
    #[case::script(b"#!/bin/sh\n".to_vec(), false)]
    fn truncation(#[case] bytes: Vec<u8>, #[case] truncated: bool) {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        assert_eq!(is_truncated(file.path()), truncated);
    }
}
