//! A step's `allow`.

use millrace_contract::{Grants, Implementation};

use super::{
    diagnostic::Report,
    kinds::{Kind, Runner},
    node::Entry,
    substitute::is_name,
};

pub(super) fn read(allow: &Entry, kind: Option<&Kind>, report: &mut Report) -> Grants {
    let mut grants = Grants::default();
    for entry in allow.value.expect_map("`allow`", report) {
        let (list, is_valid, expected): (_, fn(&str) -> bool, _) = match &*entry.key {
            "read" => (&mut grants.read, |folder| !folder.is_empty(), "a folder"),
            "http" => (
                &mut grants.http,
                is_host,
                "a host or `host:port`, without a scheme or path",
            ),
            "secrets" => (
                &mut grants.secrets,
                is_name,
                "a name of letters, digits and `_`",
            ),
            _ => {
                entry.refuse("`allow`", &["read", "http", "secrets"], report);
                continue;
            }
        };
        let subject = format!("each item of `{}`", entry.key);
        for item in entry.value.items() {
            let text = item.as_text().filter(|text| is_valid(text));
            list.extend(
                text.or_else(|| item.refuse(&subject, expected, report))
                    .map(str::to_owned),
            );
        }
    }
    match kind {
        Some(kind) if kind.interface.powers.runs_command => {
            if !grants.read.is_empty() || !grants.http.is_empty() {
                report.warning(
                    allow.place,
                    format!(
                        "`{}` is not sandboxed, so `read` and `http` do not limit it",
                        kind.uses
                    ),
                );
            }
        }
        Some(Kind {
            runner: Runner::Worker(Implementation::Plugin(_)),
            ..
        })
        | None => {}
        Some(kind) => {
            report.warning(
                allow.place,
                format!("`{}` is built in and makes no use of `allow`", kind.uses),
            );
        }
    }
    grants
}

fn is_host(text: &str) -> bool {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-._:[]*".contains(c);
    !text.is_empty() && text.len() <= 260 && text.chars().all(allowed)
}
