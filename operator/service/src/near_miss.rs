//! Annotations that were meant to restrict a Service, under a key that its cloud does not read.

use std::fmt;

use k8s_openapi::api::core::v1::Service;
use strsim::damerau_levenshtein;

use crate::sources::{SOURCE_RANGES, SourceRanges};

const GOOGLE_TYPE: [&str; 2] = ["networking.gke.io/load-balancer-type", "cloud.google.com/load-balancer-type"];
const AZURE_INTERNAL: &str = "service.beta.kubernetes.io/azure-load-balancer-internal";
const AZURE_RANGES: &str = "service.beta.kubernetes.io/azure-allowed-ip-ranges";
const AZURE_TAGS: &str = "service.beta.kubernetes.io/azure-allowed-service-tags";
const AZURE_DENY: &str = "service.beta.kubernetes.io/azure-deny-all-except-load-balancer-source-ranges";
const AWS_SCHEME: &str = "service.beta.kubernetes.io/aws-load-balancer-scheme";
/// How many letters of a key's name may be wrong, missing, added or swapped.
const MAX_TYPOS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cloud {
    Google,
    Azure,
}

/// What an annotation was meant to restrict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Restriction {
    /// Whether the address is public.
    Exposure,
    /// Who may connect.
    Sources,
}

/// Displays as a message that names both keys.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NearMiss {
    pub restriction: Restriction,
    pub key: String,
    pub right_key: &'static str,
}

impl NearMiss {
    /// The first of [`Self::all`] that was meant as this restriction.
    pub fn of(restriction: Restriction, service: &Service, cloud: Cloud) -> Option<Self> {
        Self::all(service, cloud).into_iter().find(|near_miss| near_miss.restriction == restriction)
    }

    /// Leaves out those for which the Service also has a setting of the same kind that the cloud does read.
    pub fn all(service: &Service, cloud: Cloud) -> Vec<Self> {
        let annotations = || service.metadata.annotations.iter().flatten();
        let has_value = |key: &&str| annotations().any(|(found, value)| found == key && !value.trim().is_empty());
        let has = |key: &&str| annotations().any(|(found, _)| found == key);
        let (exposure_keys, source_keys): (&[&str], &[&str]) = match cloud {
            Cloud::Google => (&GOOGLE_TYPE, &[SOURCE_RANGES]),
            Cloud::Azure => (&[AZURE_INTERNAL], &[AZURE_RANGES, AZURE_TAGS, SOURCE_RANGES]),
        };
        let states_exposure = exposure_keys.iter().any(has_value);
        let states_sources = source_keys.iter().any(has) || SourceRanges::in_spec(service).is_some();

        let near_miss = |(key, value): (&String, &String)| {
            let name = name_of(key);
            let lists_sources = [SOURCE_RANGES, AZURE_RANGES, AZURE_TAGS].into_iter().find(|key| resembles(&name, key));
            let (restriction, right_key) = if resembles(&name, AZURE_DENY) {
                let is_unclear = cloud == Cloud::Azure && !has(&AZURE_DENY) && letters(value) != "false";
                is_unclear.then_some((Restriction::Sources, AZURE_DENY))?
            } else if let Some(meant) = lists_sources {
                let right_key = if source_keys.contains(&meant) { meant } else { SOURCE_RANGES };
                (!states_sources).then_some((Restriction::Sources, right_key))?
            } else {
                (!states_exposure && asks_for_internal(&name, &letters(value)))
                    .then_some((Restriction::Exposure, exposure_keys[0]))?
            };
            Some(Self { restriction, key: key.clone(), right_key })
        };
        annotations().filter_map(near_miss).collect()
    }
}

/// The key of an annotation that nearly spells the absent `switch`, with the same numbers, and does not turn it off.
pub fn misspelt_switch<'a>(service: &'a Service, switch: &str) -> Option<&'a str> {
    let annotations = service.metadata.annotations.as_ref().filter(|all| !all.contains_key(switch))?;
    let digits = |name: &Name| name.letters.replace(|c: char| !c.is_ascii_digit(), "");
    let is_near = |name: Name| digits(&name) == digits(&name_of(switch)) && resembles(&name, switch);
    annotations.iter().find(|(key, value)| is_near(name_of(key)) && letters(value) != "false").map(|(key, _)| &**key)
}

impl fmt::Display for NearMiss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { restriction, key, right_key } = self;
        let (purpose, values) = match (restriction, *right_key) {
            (Restriction::Exposure, AZURE_INTERNAL) => ("keep the Service private", " to \"true\" or \"false\""),
            (Restriction::Exposure, _) => ("keep the Service private", " to Internal or External"),
            (Restriction::Sources, _) => ("limit who may connect", " instead"),
        };
        write!(
            f,
            "The annotation {key} seems meant to {purpose}, but this cloud does not read it. Set {right_key}{values}."
        )
    }
}

/// Clouds say it either with a switch that has "internal" in its name, or with a type whose value says so.
fn asks_for_internal(name: &Name, value: &str) -> bool {
    let is_switch = resembles(name, AZURE_INTERNAL)
        || name.letters.contains("internal") && name.letters.replace("internal", "").ends_with("loadbalancer");
    if is_switch {
        let opposite = if name.letters.contains("external") { "true" } else { "false" };
        return value != opposite;
    }
    let typos = |word| damerau_levenshtein(value, word);
    (resembles(name, GOOGLE_TYPE[0]) || resembles(name, AWS_SCHEME))
        && (["true", "private"].contains(&value) || typos("internal") <= MAX_TYPOS.min(typos("external")))
}

/// A key without its prefix, letter case and punctuation.
struct Name {
    letters: String,
    /// Without a slash, a prefix cannot be told from the name.
    may_hold_prefix: bool,
}

fn name_of(key: &str) -> Name {
    let name = key.rsplit_once('/').map(|(_, name)| name);
    Name { letters: letters(name.unwrap_or(key)), may_hold_prefix: name.is_none() }
}

fn resembles(name: &Name, key: &str) -> bool {
    let right = name_of(key).letters;
    let without_cloud = right.trim_start_matches("azure");
    [&right, without_cloud].into_iter().any(|right| {
        damerau_levenshtein(&name.letters, right) <= MAX_TYPOS || name.may_hold_prefix && name.letters.ends_with(right)
    })
}

/// Cut short, since a value can be long and none that matters here is.
fn letters(text: &str) -> String {
    const LONGEST_KEY: usize = 317;
    text.chars().filter(char::is_ascii_alphanumeric).take(LONGEST_KEY).map(|c| c.to_ascii_lowercase()).collect()
}
