//! Turns files into documents. The limits are stated in `docs/user/commands.md`.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, anyhow, ensure};
use serde_json::Value;

const MAX_MEBIBYTES: usize = 8;
const MAX_BYTES: usize = MAX_MEBIBYTES << 20;
const MAX_DOCUMENTS: usize = 10_000;
const MAX_VALUES: usize = 1_000_000;
const MAX_VALUES_FROM_ALIASES: usize = 100_000;
const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

/// Each file's name and documents. `-` is standard input, and a folder stands for the manifests in it.
pub fn read(paths: &[PathBuf]) -> Result<Vec<(String, Vec<Value>)>> {
    let mut files = Vec::new();
    for path in paths {
        if path.as_os_str() == "-" {
            files.push(load("standard input".to_owned(), Ok(io::stdin()))?);
            continue;
        }
        for path in files_at(path).with_context(|| format!("cannot read {}", path.display()))? {
            files.push(load(path.display().to_string(), File::open(&path))?);
        }
    }
    Ok(files)
}

fn files_at(path: &Path) -> io::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut paths = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| path.is_file() && path.extension().is_some_and(|end| EXTENSIONS.iter().any(|e| end == *e)));
    paths.sort();
    Ok(paths)
}

fn load(name: String, source: io::Result<impl Read>) -> Result<(String, Vec<Value>)> {
    let documents = source.map_err(anyhow::Error::from).and_then(documents);
    documents.with_context(|| format!("cannot read {name}")).map(|documents| (name, documents))
}

fn documents(source: impl Read) -> Result<Vec<Value>> {
    let mut bytes = Vec::new();
    source.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= MAX_BYTES, "it is larger than the limit of {MAX_MEBIBYTES} MiB; split it");
    let text = decode(bytes)?;
    let text = text.trim_start_matches('\u{feff}');

    // `jq` writes one JSON object after another, which is not YAML.
    let stream = serde_json::Deserializer::from_str(text).into_iter().collect::<Result<Vec<Value>, _>>();
    match stream {
        Ok(objects) if objects.len() > 1 && objects.iter().all(Value::is_object) => Ok(objects),
        _ => yaml(text),
    }
}

/// Windows PowerShell saves a command's output as UTF-16.
fn decode(bytes: Vec<u8>) -> Result<String> {
    let unit: fn([u8; 2]) -> u16 = match bytes[..] {
        [0xff, 0xfe, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] => u16::from_be_bytes,
        _ => {
            return String::from_utf8(bytes).map_err(|error| {
                let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
                anyhow!("line {} is not UTF-8; save the file as UTF-8", valid.split(|byte| *byte == b'\n').count())
            });
        }
    };
    let units: Vec<u16> = bytes.as_chunks().0.iter().copied().map(unit).collect();
    String::from_utf16(&units).map_err(|_| anyhow!("it is damaged UTF-16; save the file as UTF-8"))
}

fn yaml(text: &str) -> Result<Vec<Value>> {
    use serde_saphyr::Error::{AliasError, AliasReplayLimitExceeded, Budget};

    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_documents: MAX_DOCUMENTS,
            max_nodes: MAX_VALUES,
            max_events: 2 * MAX_VALUES,
            max_total_scalar_bytes: 2 * MAX_BYTES,
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MAX_VALUES_FROM_ALIASES },
        // As kubectl reads them.
        legacy_octal_numbers: true,
        // The lines around a mistake may be a Secret's.
        with_snippet: false,
    };
    serde_saphyr::from_multiple_with_options(text, options).map_err(|error| {
        let mut cause = &error;
        while let AliasError { error, .. } = cause {
            cause = error;
        }
        match cause {
            AliasReplayLimitExceeded { .. } => {
                anyhow!("its aliases expand to more than the limit of {MAX_VALUES_FROM_ALIASES} values; use fewer")
            }
            Budget { .. } => anyhow!("it is over a limit; split it, or use fewer aliases ({cause})"),
            _ => anyhow!("it is neither YAML nor JSON: {error}"),
        }
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn refusal(text: &[u8]) -> String {
        documents(text).unwrap_err().to_string()
    }

    #[test]
    fn every_way_to_save_two_documents_reads_alike() {
        let plain = "a: 1\n---\nb: [x]\n";
        let utf16: Vec<u8> = format!("\u{feff}{plain}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let forms: [&[u8]; 6] = [
            plain.as_bytes(),
            b"\xef\xbb\xbf---\r\n# note\r\na: 1 # note\r\n---\r\n---\r\nb:\r\n- x\r\n...\r\n",
            b"{\"a\": 1}\n{\"b\": [\"x\"]}",
            b"{\n\t\"a\": 1\n}\n---\n{\"b\": [\"x\"]}",
            b"a: 1\n---\n# nothing\n---\nb: [x]\n---",
            &utf16,
        ];
        for form in forms {
            assert_eq!(documents(form).unwrap(), [json!({"a": 1}), json!({"b": ["x"]})], "{form:?}");
        }
    }

    #[test]
    fn endless_input_is_refused() {
        assert!(documents(io::repeat(b' ')).unwrap_err().to_string().contains("8 MiB"));
    }

    #[test]
    fn aliases_cannot_multiply_a_file() {
        let levels = (1..12).map(|n| format!("a{n}: &a{n} [{}]", format!("*a{},", n - 1).repeat(9)));
        let nested = format!("a0: &a0 [x]\n{}", levels.collect::<Vec<_>>().join("\n"));
        assert!(refusal(nested.as_bytes()).contains("limit"));
        let long = format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a,".repeat(1000));
        assert!(refusal(long.as_bytes()).contains("limit"));
    }

    #[test]
    fn a_mistake_is_located_and_its_neighbours_are_not_quoted() {
        let error = refusal(b"password: hunter2\nname: a\nname: b\n");
        assert!(error.contains("line 3") && !error.contains("hunter2"), "{error}");
        assert!(refusal(b"a: 1\nb: caf\xe9\n").contains("line 2"));
    }
}
