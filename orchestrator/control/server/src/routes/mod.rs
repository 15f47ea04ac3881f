//! The routes, from which the OpenAPI document is made.
//!
//! To add one, write a handler in the file for its topic, and add `.routes(routes!(handler))` to
//! that file's `routes()`. `tokens.rs` is the smallest example.
//!
//! - `#[utoipa::path]` gives the method and the path under `/api/v1`. With the doc comment, it is
//!   also the route's documentation.
//! - An argument such as `_: Viewer` enforces the role that `security` documents.
//! - Wire types belong in `millrace-api`, and a change to live runs is a `dispatch::Command`.

mod artifacts;
mod events;
mod executors;
mod files;
mod fleet;
mod insight;
mod models;
mod pages;
mod paths;
mod pipelines;
mod plugins;
mod prelude;
mod queries;
mod runs;
mod session;
mod step_sql;
mod submissions;
mod system;
mod tasks;
mod tokens;
mod work;

use std::sync::LazyLock;

use axum::Router;
use millrace_api::{Event, Problem};
use utoipa::{
    OpenApi,
    openapi::{
        self, Content, Ref, ResponseBuilder,
        security::{Http, HttpAuthScheme, SecurityScheme},
    },
};
use utoipa_axum::router::OpenApiRouter;

use crate::{app::App, error::ApiError};

#[derive(OpenApi)]
#[openapi(
    info(
        title = "millrace",
        description = "Each operation's security requirement names the role that it needs. An \
                       admin has every role, and an operator is also a viewer.",
        license(name = "MIT OR Apache-2.0", identifier = "MIT OR Apache-2.0"),
    ),
    components(schemas(Event, Problem))
)]
struct Document;

/// The API's OpenAPI document, as JSON.
pub fn openapi() -> &'static str {
    static JSON: LazyLock<String> = LazyLock::new(|| {
        let mut document = documented().into_openapi();
        add_what_all_share(&mut document);
        document
            .to_pretty_json()
            .expect("the document is plain JSON")
    });
    &JSON
}

pub(crate) fn router(app: App) -> Router {
    Router::from(documented())
        .fallback(pages::serve)
        .method_not_allowed_fallback(async || ApiError::wrong_method())
        .with_state(app)
}

fn documented() -> OpenApiRouter<App> {
    let api = OpenApiRouter::new()
        .merge(submissions::routes())
        .merge(runs::routes())
        .merge(tasks::routes())
        .merge(step_sql::routes())
        .merge(queries::routes())
        .merge(insight::routes())
        .merge(events::routes())
        .merge(artifacts::routes())
        .merge(files::routes())
        .merge(session::routes())
        .merge(models::routes())
        .merge(plugins::routes())
        .merge(pipelines::routes())
        .merge(tokens::routes())
        .merge(fleet::routes())
        .merge(executors::routes())
        .merge(work::routes())
        .merge(system::routes());
    OpenApiRouter::with_openapi(Document::openapi())
        .nest("/api/v1", api)
        .merge(system::probes())
}

fn add_what_all_share(document: &mut openapi::OpenApi) {
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    let components = document.components.get_or_insert_default();
    components.add_security_scheme("token", bearer.clone());
    components.add_security_scheme("attempt", bearer);

    let problems = [
        ("4XX", "The request was refused; `detail` says why."),
        ("503", "The database is unavailable. Try again."),
        ("507", "The artifact store could not be read or written."),
    ];
    let paths = document.paths.paths.values_mut();
    let methods = paths.flat_map(|at| [&mut at.get, &mut at.post, &mut at.put, &mut at.delete]);
    for operation in methods.flatten() {
        let responses = &mut operation.responses.responses;
        for (status, description) in problems {
            let content = Content::new(Some(Ref::from_schema_name("Problem")));
            let response = ResponseBuilder::new()
                .description(description)
                .content("application/problem+json", content);
            responses.insert(status.to_owned(), response.into());
        }
    }
}
