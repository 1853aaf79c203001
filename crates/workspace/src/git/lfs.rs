//! Lets a checkpoint refer to a large file that the repository's LFS store already holds.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use sha2::{Digest, Sha256};

pub const MAX_POINTER_BYTES: usize = 1024;

pub struct Pointer<'a> {
    sha256: &'a str,
    size: u64,
}

impl<'a> Pointer<'a> {
    pub fn parse(blob: &'a [u8]) -> Option<Self> {
        let text = std::str::from_utf8(blob.strip_prefix(b"version https://git-lfs.github.com/spec/v1\n")?).ok()?;
        let field = |name| text.lines().find_map(|line| line.strip_prefix(name));
        let sha256 =
            field("oid sha256:").filter(|hex| hex.len() == 64 && hex.bytes().all(|c| c.is_ascii_hexdigit()))?;
        Some(Self { sha256, size: field("size ")?.parse().ok()? })
    }

    /// The content, if the repository whose git directory is `common` has it.
    pub fn open(&self, common: &Path) -> Option<File> {
        let hex = self.sha256;
        File::open(common.join("lfs/objects").join(&hex[..2]).join(&hex[2..4]).join(hex)).ok()
    }

    pub fn describes(&self, mut file: &File) -> io::Result<bool> {
        if file.metadata()?.len() != self.size {
            return Ok(false);
        }
        let (mut hasher, mut buffer) = (Sha256::new(), vec![0; 1 << 16]);
        while let count @ 1.. = file.read(&mut buffer)? {
            hasher.update(&buffer[..count]);
        }
        Ok(hex::encode(hasher.finalize()) == self.sha256)
    }
}
