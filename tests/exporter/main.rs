//! Tests of the built program, as its users see it. `failure_NN` tests each cover one way in which
//! other exporters have failed; docs/testing.md lists them.
#![cfg(target_os = "linux")]

mod api;
mod bad_peers;
mod batch;
mod discovery;
mod exec;
mod field;
mod flower;
mod flower_formats;
mod golden;
mod gpu;
mod gpu_amd;
mod gpu_dcgm;
mod gpu_faults;
mod gpu_jetson;
mod gpu_pace;
mod hardware_faults;
mod host;
mod host_flags;
mod host_textfile;
mod incomplete_runs;
mod init;
mod jobs;
mod load;
mod manta;
mod manta_access;
mod merging;
mod ranks;
mod ray;
mod resources;
mod rounds_file;
mod runs;
mod runs_dir;
mod serving;
mod settings;
mod several_sources;
mod soak;
mod support;
mod tensorboard;
mod terminal;
mod trainer_nan;
mod web;
mod why;
