//! Comparisons with Google's discovery document and with recordings of the real API, which are not part of this
//! project. `PLIMSOLL_REFERENCE` names the folder that holds them.

mod discovery;
mod replay;
mod shapes;

use std::io::Write;
use std::path::PathBuf;

fn read(file: &str) -> Option<String> {
    read_in("gce", file)
}

/// Reads a file in the folder of one cloud, or says that the test is skipped.
pub fn read_in(cloud: &str, file: &str) -> Option<String> {
    let Some(root) = std::env::var_os("PLIMSOLL_REFERENCE").filter(|root| !root.is_empty()) else {
        // Straight to the stream, since the test harness hides what `eprintln!` prints.
        let test = std::thread::current().name().unwrap_or_default().to_owned();
        std::io::stderr()
            .write_all(format!("SKIPPED test {test}: PLIMSOLL_REFERENCE is not set\n").as_bytes())
            .unwrap();
        return None;
    };
    let path = PathBuf::from(root).join(cloud).join(file);
    Some(std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display())))
}

fn read_json(file: &str) -> Option<serde_json::Value> {
    Some(serde_json::from_str(&read(file)?).unwrap())
}
