//! Google's errors, sorted by what to do about them.

use std::fmt::Display;

use serde_json::Value;

use crate::body::body;
use crate::operation::Operation;
use crate::{Problem, Reason, Scope};

/// Messages go into conditions and Events.
const MAX_MESSAGE_CHARS: usize = 600;
/// A message that has this much of a secret is taken to quote it.
const QUOTED_CHARS: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    NotFound,
    AlreadyExists,
    InUse,
    NotReady,
    /// The fingerprint that was sent is no longer current.
    Stale,
    Invalid,
    AddressTaken,
    Unauthenticated,
    Forbidden,
    PolicyDenied,
    Quota,
    NoCapacity,
    RateLimited,
    /// No usable answer. A write may or may not have happened.
    Unavailable,
    /// We stopped waiting for the operation.
    Abandoned,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("Cannot {attempt}: {message}")]
pub struct Error {
    pub kind: ErrorKind,
    /// Whether it is certain that the write did not happen.
    pub is_refusal: bool,
    /// Set if the API is disabled: the project in which it is, or nothing if Google does not say.
    pub api_disabled_in: Option<String>,
    attempt: String,
    message: String,
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let (reason, advice) = match error.kind {
            ErrorKind::Unauthenticated => (Reason::CredentialsInvalid, "Replace the credentials."),
            ErrorKind::Forbidden if error.message.starts_with("accessNotConfigured") => {
                (Reason::PermissionDenied, "Enable that API with `gcloud services enable`.")
            }
            ErrorKind::Forbidden => {
                (Reason::PermissionDenied, "Check the project, and grant the permission to the identity in use.")
            }
            ErrorKind::PolicyDenied => (Reason::PermissionDenied, "Change the spec, or have the policy relaxed."),
            ErrorKind::Quota => (Reason::QuotaExceeded, "Raise the quota, or free some of it."),
            ErrorKind::NoCapacity => (Reason::ZoneExhausted, "Wait, or use another zone or machine type."),
            ErrorKind::AddressTaken => (Reason::AddressUnavailable, "Free the address, or choose another."),
            ErrorKind::InUse => (Reason::ResourceInUse, "Remove what uses it."),
            ErrorKind::NotFound => (Reason::ResourceNotFound, "Create what is missing, or correct the spec."),
            ErrorKind::Invalid => (Reason::RequestRejected, "Correct the spec."),
            ErrorKind::RateLimited => (Reason::RateLimited, "It will be tried again."),
            ErrorKind::Unavailable => (Reason::CloudUnavailable, "It will be tried again."),
            ErrorKind::NotReady | ErrorKind::Stale | ErrorKind::AlreadyExists | ErrorKind::Abandoned => {
                (Reason::CloudBusy, "It will be read and tried again.")
            }
        };
        Self::new(reason, format!("{}. {advice}", error.to_string().trim_end_matches('.')))
    }
}

body! {
    struct ErrorReply {
        error: Option<Errors>,
    }

    /// The `error` of an HTTP reply or of an operation.
    struct Errors {
        message: Option<String>,
        errors: Vec<Cause>,
        details: Vec<Detail>,
    }

    struct Detail {
        reason: String,
        metadata: DetailMetadata,
    }

    struct DetailMetadata {
        consumer: String,
    }

    struct Cause {
        /// A reply has this, and an operation has `code`.
        reason: String,
        code: String,
        message: Option<String>,
    }
}

/// An error that does not yet say what was being attempted.
#[derive(Clone, Debug)]
pub(crate) struct Failure {
    pub kind: ErrorKind,
    pub status: Option<u16>,
    /// Whether Google itself said so, and no earlier try of the call can have got through.
    is_conclusive: bool,
    /// Whether it is certain that the write did not happen.
    pub is_refusal: bool,
    message: String,
    /// Whose permission or quota it is about. It is never cut off, however long the message.
    whose: Option<String>,
    api_disabled_in: Option<String>,
}

impl Failure {
    pub fn new(kind: ErrorKind, message: &str) -> Self {
        Self {
            kind,
            status: None,
            is_conclusive: false,
            is_refusal: false,
            message: message.to_owned(),
            whose: None,
            api_disabled_in: None,
        }
    }

    pub fn garbled(what: &str) -> Self {
        Self::new(ErrorKind::Unavailable, &format!("the reply {what}"))
    }

    pub fn unreachable(scope: &Scope) -> Self {
        Self::new(ErrorKind::Unavailable, &format!("Google cannot reach {scope}"))
    }

    pub fn abandoned() -> Self {
        Self::new(ErrorKind::Abandoned, "the pass was interrupted")
    }

    /// From the body of an HTTP error.
    pub fn from_reply(status: u16, body: &Value) -> Self {
        let Some(error) = ErrorReply::from_json(body).error else {
            return Self { is_conclusive: false, ..Self::classified(status, "", format!("HTTP status {status}")) };
        };
        let message = error.message.unwrap_or_else(|| format!("HTTP status {status}"));
        let reason = error.errors.first().map_or("", |cause| &cause.reason);
        let disabled = error.details.iter().find(|detail| detail.reason == "SERVICE_DISABLED");
        let consumer = disabled.map(|detail| detail.metadata.consumer.trim_start_matches("projects/").to_owned());
        let api_disabled_in = consumer.or((reason == "accessNotConfigured").then(String::new));
        Self { api_disabled_in, ..Self::classified(status, reason, message) }
    }

    /// From a finished operation, if it failed.
    pub fn from_operation(operation: &Operation) -> Option<Self> {
        let status = operation.http_error_status_code;
        if operation.error.is_null() && status.is_none_or(|status| status < 400) {
            return None;
        }
        let causes = Errors::from_json(&operation.error).errors;
        let messages: Vec<&str> = causes.iter().filter_map(|cause| cause.message.as_deref()).collect();
        let message = if messages.is_empty() { "the operation failed".to_owned() } else { messages.join(" ") };
        Some(Self::classified(status.unwrap_or(400), causes.first().map_or("", |cause| &cause.code), message))
    }

    /// From a managed group's last attempt to create a VM.
    pub fn from_attempt(code: &str, message: &str) -> Self {
        Self::classified(if code.contains("PERMISSION") { 403 } else { 400 }, code, message.to_owned())
    }

    /// HTTP errors and operations spell the same causes in different letter case.
    fn classified(status: u16, code: &str, message: String) -> Self {
        let kind = match (code.replace('_', "").to_ascii_lowercase().as_str(), status) {
            ("ipinusebyanotherresource", _) => ErrorKind::AddressTaken,
            ("resourceinusebyanotherresource", _) => ErrorKind::InUse,
            ("resourcenotready", _) => ErrorKind::NotReady,
            ("quotaexceeded", _) => ErrorKind::Quota,
            (code, _) if code.starts_with("zoneresourcepoolexhausted") => ErrorKind::NoCapacity,
            ("ratelimitexceeded" | "userratelimitexceeded" | "resourceoperationrateexceeded", _) | (_, 429) => {
                ErrorKind::RateLimited
            }
            ("conditionnotmet", _) | (_, 412) if message.to_lowercase().contains("constraint") => {
                ErrorKind::PolicyDenied
            }
            ("conditionnotmet", _) | (_, 412) => ErrorKind::Stale,
            ("alreadyexists" | "resourcealreadyexists" | "memberalreadyexists", _) | (_, 409) => {
                ErrorKind::AlreadyExists
            }
            // A bare 404 may come from a proxy or a wrong base URL, and must not pass for absence.
            ("notfound" | "resourcenotfound", _) => ErrorKind::NotFound,
            (_, 401) => ErrorKind::Unauthenticated,
            (_, 403) => ErrorKind::Forbidden,
            (_, 408 | 500..) => ErrorKind::Unavailable,
            _ => ErrorKind::Invalid,
        };
        let message = if code.is_empty() { message } else { format!("{code}: {message}") };
        Self { status: Some(status), is_conclusive: true, ..Self::new(kind, &message) }
    }

    /// Says who was denied, or whose quota is used up.
    pub fn of_call(self, caller: &str, project: Option<&str>) -> Self {
        let whose = match (self.kind, project) {
            (ErrorKind::Unauthenticated | ErrorKind::Forbidden | ErrorKind::PolicyDenied, _) => {
                let place = project.map(|project| format!(" in project {project}")).unwrap_or_default();
                Some(format!("The call was made{place} as {caller}"))
            }
            (ErrorKind::Quota | ErrorKind::RateLimited, Some(project)) => {
                Some(format!("The call was made in project {project}"))
            }
            _ => None,
        };
        Self { whose, ..self }
    }

    /// Marks this as the answer to the write itself, and not to a later question about it.
    pub fn of_the_write(self) -> Self {
        let is_final =
            matches!(self.kind, ErrorKind::Forbidden | ErrorKind::PolicyDenied | ErrorKind::Quota | ErrorKind::Invalid);
        Self { is_refusal: is_final && self.is_conclusive, ..self }
    }

    /// Marks this as the answer to a repeat of a call that got none.
    pub fn after_unanswered_try(self) -> Self {
        Self { is_conclusive: false, ..self }
    }

    /// Cuts out any of `secrets` that the message quotes, whole or from its start.
    pub fn without<'a>(mut self, secrets: impl IntoIterator<Item = &'a str>) -> Self {
        for secret in secrets.into_iter().filter(|secret| !secret.is_empty()) {
            let start_of_secret: String = secret.chars().take(QUOTED_CHARS).collect();
            let mut pieces = Vec::new();
            let mut rest = self.message.as_str();
            while let Some((before, quote)) = rest.find(&start_of_secret).map(|start| rest.split_at(start)) {
                let same = quote.chars().zip(secret.chars()).take_while(|(a, b)| a == b);
                pieces.extend([before, "(hidden)"]);
                rest = &quote[same.map(|(c, _)| c.len_utf8()).sum()..];
            }
            pieces.push(rest);
            self.message = pieces.concat();
        }
        self
    }

    pub fn during(self, attempt: impl Display) -> Error {
        let printable = self.message.chars().map(|c| if c.is_control() { ' ' } else { c });
        let mut message: String = printable.take(MAX_MESSAGE_CHARS).collect();
        if let Some(whose) = &self.whose {
            message = format!("{}. {whose}", message.trim_end_matches('.'));
        }
        Error {
            kind: self.kind,
            is_refusal: self.is_refusal,
            api_disabled_in: self.api_disabled_in,
            attempt: attempt.to_string(),
            message,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn reply(status: u16, reason: &str, message: &str) -> ErrorKind {
        Failure::from_reply(status, &json!({"error": {"message": message, "errors": [{"reason": reason}]}})).kind
    }

    #[test]
    fn the_reason_decides_before_the_status() {
        assert_eq!(reply(403, "rateLimitExceeded", ""), ErrorKind::RateLimited);
        assert_eq!(reply(403, "quotaExceeded", ""), ErrorKind::Quota);
        assert_eq!(reply(403, "forbidden", ""), ErrorKind::Forbidden);
        assert_eq!(reply(400, "resourceNotReady", ""), ErrorKind::NotReady);
        assert_eq!(reply(409, "IP_IN_USE_BY_ANOTHER_RESOURCE", ""), ErrorKind::AddressTaken);
        assert_eq!(reply(412, "conditionNotMet", "Invalid fingerprint."), ErrorKind::Stale);
        assert_eq!(reply(412, "conditionNotMet", "Constraint constraints/compute.x violated"), ErrorKind::PolicyDenied);
    }

    #[test]
    fn only_googles_own_404_means_absence() {
        assert_eq!(reply(404, "notFound", ""), ErrorKind::NotFound);
        assert_eq!(Failure::from_reply(404, &Value::Null).kind, ErrorKind::Invalid);
    }

    #[test]
    fn only_googles_answer_to_the_first_try_proves_that_a_write_did_not_happen() {
        let denial = Failure::from_reply(403, &json!({"error": {"errors": [{"reason": "forbidden"}]}}));
        assert!(denial.clone().of_the_write().is_refusal);
        assert!(!denial.after_unanswered_try().of_the_write().is_refusal);
        assert!(!Failure::from_reply(404, &Value::Null).of_the_write().is_refusal);
    }

    #[test]
    fn a_finished_operation_can_be_a_failure() {
        let kind = |operation| Failure::from_operation(&Operation::from_json(&operation)).map(|failure| failure.kind);
        let exhausted = json!({"errors": [{"code": "ZONE_RESOURCE_POOL_EXHAUSTED_WITH_DETAILS"}]});
        assert_eq!(kind(json!({"httpErrorStatusCode": 503, "error": exhausted})), Some(ErrorKind::NoCapacity));
        assert_eq!(kind(json!({"httpErrorStatusCode": 500})), Some(ErrorKind::Unavailable));
        assert_eq!(kind(json!({"status": "DONE", "error": "in another shape"})), Some(ErrorKind::Invalid));
        assert_eq!(kind(json!({"status": "DONE"})), None);
    }

    #[test]
    fn messages_lose_secrets_and_control_characters() {
        let failure = Failure::new(ErrorKind::Invalid, "Bad value '#cloud-config\ntoken: ab...'.\u{1b}[2J Too long");
        let error = failure.without(["#cloud-config\ntoken: abcdef"]).during("create it");
        assert_eq!(error.to_string(), "Cannot create it: Bad value '(hidden)...'. [2J Too long");
    }
}
