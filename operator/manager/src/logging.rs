//! Log lines on standard error. Those of a pass carry the object's kind, namespace and name.

use std::fmt;
use std::io::IsTerminal;

use k8s_openapi::jiff::Timestamp;
use serde_json::{Map, Value};
use tracing::{Event, Subscriber};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::fmt::format::{JsonFields, Writer};
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields, FormattedFields};
use tracing_subscriber::registry::{LookupSpan, Scope};

use crate::flags::{LogFormat, Logs};

pub fn start(options: &Logs) {
    // Other crates stay quiet at every level: their debug output can hold request bodies.
    let level = match options.verbosity {
        0..2 => "info",
        2..6 => "debug",
        6.. => "trace",
    };
    let logs = tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::new(format!("error,plimsoll={level}")))
        .with_target(false)
        .with_writer(std::io::stderr);
    match options.logging_format {
        LogFormat::Text => logs.with_ansi(std::io::stderr().is_terminal()).init(),
        LogFormat::Json => logs.fmt_fields(JsonFields::new()).event_format(FlatJson).init(),
    }
}

/// One flat object a line. The library's format puts the span's own `name` over the object's.
struct FlatJson;

impl<S: Subscriber + for<'a> LookupSpan<'a>> FormatEvent<S, JsonFields> for FlatJson {
    fn format_event(&self, context: &FmtContext<S, JsonFields>, mut out: Writer, event: &Event) -> fmt::Result {
        let parse = |fields: &str| serde_json::from_str::<Map<_, _>>(fields).unwrap_or_default();
        let mut line = Map::new();
        line.insert("timestamp".into(), Timestamp::now().to_string().into());
        line.insert("level".into(), event.metadata().level().as_str().into());
        for span in context.event_scope().into_iter().flat_map(Scope::from_root) {
            line.extend(span.extensions().get::<FormattedFields<JsonFields>>().into_iter().flat_map(|all| parse(all)));
        }
        let mut fields = String::new();
        context.format_fields(Writer::new(&mut fields), event)?;
        line.extend(parse(&fields));
        writeln!(out, "{}", Value::Object(line))
    }
}
