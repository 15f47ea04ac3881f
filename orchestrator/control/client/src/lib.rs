//! A millrace server's client, for the command line and for other programs.
//!
//! [`Client`] has a method for each route, and others for the work around them: sending a
//! [`PipelineFile`] with its data, following the run, and fetching what it wrote. Nothing here
//! prints, reads the environment or ends the process. Progress goes to a callback, as [`Event`]s.
//!
//! ```no_run
//! # use {millrace_client::*, millrace_contract::Catalog};
//! # async fn demo(client: Client, steps: &dyn Catalog) -> Result<(), SubmitError> {
//! let mut file = PipelineFile::read("churn.yaml".as_ref(), steps)?;
//! file.parse_param("data", "june.parquet")?;
//! let submission = client.prepare(&mut file, Paths::Here, false, &|_| {}).await?;
//! let run = client.start(&submission, None).await?;
//! let run = client.follow(&run, false, &|_| {}).await?;
//! let objects = Objects::Server(client, std::env::temp_dir());
//! objects.download(&file, &run, Existing::Replace, &|_| {}).await
//! # }
//! ```

mod download;
mod error;
mod event;
mod follow;
mod http;
mod pipeline_file;
mod submit;
mod tables;
mod upload;

pub use download::{Existing, Objects, save_object};
pub use error::SubmitError;
pub use event::{Event, OnEvent};
pub use http::{Client, Error, ServerObjects};
pub use pipeline_file::PipelineFile;
pub use submit::Paths;
pub use tables::Checked;
