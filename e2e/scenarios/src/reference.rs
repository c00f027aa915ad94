//! Other projects' files, which are not part of this one.

use std::path::PathBuf;

use crate::skipped;

const UNSET: &str = "PLIMSOLL_REFERENCE is not set";

/// The path of `file` under `PLIMSOLL_REFERENCE`. Without that variable, it reports the running test as skipped.
pub fn reference(file: &str) -> Option<PathBuf> {
    let path = locate(file);
    if path.is_none() {
        skipped::test(UNSET);
    }
    path
}

/// Like [`reference`], for a `check` that scenarios can also run without.
pub(crate) fn reference_for_check(file: &str, check: &str) -> Option<PathBuf> {
    let path = locate(file);
    if path.is_none() {
        skipped::check(check, UNSET);
    }
    path
}

fn locate(file: &str) -> Option<PathBuf> {
    let folder = std::env::var_os("PLIMSOLL_REFERENCE").filter(|folder| !folder.is_empty())?;
    Some(PathBuf::from(folder).join(file))
}
