//! The answer of `why`, which the command and the API print alike.

use std::io::{self, Write};

use super::account::Account;
use super::{job_wording, wording};
use crate::model::ranks::JobDiagnosis;
use crate::model::runs::{Run, Snapshot};
use crate::output::{Format, Screen, write_json};

/// A run's account, with the diagnosis of its ranks if their files were read.
pub struct Explanation<'a> {
    pub account: Account,
    pub job: Option<&'a JobDiagnosis>,
}

impl<'a> Explanation<'a> {
    pub fn of_job(job: &'a JobDiagnosis) -> Self {
        Self { account: Account::of_job(job), job: Some(job) }
    }

    pub fn of_run(run: &'a Run, all: &Snapshot) -> Self {
        match &run.ranks {
            Some(job) => Self::of_job(job),
            None => Self { account: Account::of_run(run, all), job: None },
        }
    }

    pub fn write(
        &self,
        out: &mut dyn Write,
        format: Format,
        screen: Option<Screen>,
    ) -> io::Result<()> {
        match (format, self.job) {
            (Format::Json, _) => write_json(out, &self.account),
            (_, Some(job)) => job_wording::write(out, job, &self.account, screen),
            (_, None) => wording::write(out, &self.account, screen),
        }
    }
}
