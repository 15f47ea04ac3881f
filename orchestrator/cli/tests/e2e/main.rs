//! Tests of the real binary, with real Postgres, workers and plugins. They form one program, since
//! each further one would link all of millrace again.

mod support;

mod borders;
mod bound_values;
mod cached_commands;
mod caching;
mod commands;
mod databases;
mod delta;
mod doctor;
mod examples;
mod files;
mod frames;
mod gangs;
mod honest;
mod limits;
mod local_runs;
mod objectives;
mod overwrites;
mod paths;
mod plugins;
mod private_postgres;
mod profiles;
mod python_steps;
mod queries;
mod reference;
mod released;
mod releases;
mod s3;
mod saved_files;
mod serving;
mod shared_store;
mod sql;
mod sweeps;
mod team;
mod telemetry;
mod training;
mod transfers;
mod workbooks;
