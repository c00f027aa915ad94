//! Compute labels made from `additionalLabels`.

use std::collections::BTreeMap;

use crate::Problem;

pub(crate) type Labels = BTreeMap<String, String>;

const MAX_LENGTH: usize = 63;

/// The labels in lower case, which is all that Compute accepts.
pub(crate) fn checked(field: &str, labels: &Labels) -> Result<Labels, Problem> {
    let is_letter = |c: char| c.is_alphabetic() && !c.is_uppercase();
    let is_legal = |text: &str| {
        text.chars().count() <= MAX_LENGTH && text.chars().all(|c| is_letter(c) || c.is_numeric() || "-_".contains(c))
    };
    let mut checked = Labels::new();
    for (key, value) in labels {
        let (lower_key, lower_value) = (key.to_lowercase(), value.to_lowercase());
        if !(lower_key.starts_with(is_letter) && is_legal(&lower_key) && is_legal(&lower_value)) {
            return Err(Problem::invalid(format!(
                "{field} has {key:?}: {value:?}, which is not a Compute Engine label. Use up to {MAX_LENGTH} letters, \
                 digits, hyphens and underscores, and start the key with a letter."
            )));
        }
        if checked.insert(lower_key, lower_value).is_some() {
            return Err(Problem::invalid(format!("{field} has {key:?} twice, in different letter case. Remove one.")));
        }
    }
    Ok(checked)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(pairs: &[(&str, &str)]) -> Result<Labels, Problem> {
        checked("labels", &pairs.iter().map(|(key, value)| ((*key).into(), (*value).into())).collect())
    }

    #[test]
    fn labels_are_lower_cased() {
        assert_eq!(check(&[("Team", "Büro_1")]).unwrap()["team"], "büro_1");
    }

    #[test]
    fn illegal_and_ambiguous_labels_are_refused() {
        for pairs in [&[("a.b/c", "")][..], &[("1a", "")], &[("", "")], &[("a", "b c")], &[("A", "1"), ("a", "2")]] {
            assert!(check(pairs).is_err(), "{pairs:?}");
        }
    }
}
