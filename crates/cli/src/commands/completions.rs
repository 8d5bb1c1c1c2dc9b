//! `hedgerow completions`.

use std::io::Write;

use clap::CommandFactory;

#[derive(clap::Args)]
pub struct Completions {
    /// The shell
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(self) -> anyhow::Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut crate::Arguments::command(), "hedgerow", &mut script);
        Ok(std::io::stdout().write_all(&script)?)
    }
}
