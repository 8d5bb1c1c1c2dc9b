//! Times `Rows` beside the bare `csv` crate on a table repeated to a given size.
//!
//!     cargo run --release --example read_speed -- reviews.csv [MEGABYTES]

use std::hint::black_box;
use std::io::Write;
use std::time::Instant;

use hedgerow::read::{Dataset, ReadOptions, Rows};

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

fn main() -> Outcome<()> {
    let mut arguments = std::env::args().skip(1);
    let sample = arguments.next().ok_or("give a labelled CSV file")?;
    let megabytes: usize = arguments.next().map_or(Ok(1000), |size| size.parse())?;
    let schema = Dataset::read(&sample, &ReadOptions::default())?.schema;

    let content = std::fs::read_to_string(&sample)?;
    let (header, body) = content.split_once('\n').ok_or("the file has no rows")?;
    let mut file = tempfile::NamedTempFile::new()?;
    writeln!(file, "{header}")?;
    for _ in 0..(megabytes * 1_000_000).div_ceil(body.len()) {
        writeln!(file, "{}", body.trim_end())?;
    }
    let size = file.as_file().metadata()?.len() as f64 / 1e6;

    // The crate's fastest way to valid text: one record, used again for each row.
    let bare = || -> Outcome<usize> {
        let mut reader = csv::ReaderBuilder::new().buffer_capacity(64 << 10).from_path(&file)?;
        let (mut record, mut count) = (csv::StringRecord::new(), 0);
        while reader.read_record(black_box(&mut record))? {
            count += 1;
        }
        Ok(count)
    };
    let ours = || -> Outcome<usize> {
        Ok(Rows::open(&file, &schema, &ReadOptions::default())?.flatten().map(black_box).count())
    };
    let readers: [&dyn Fn() -> Outcome<usize>; 2] = [&bare, &ours];
    let (mut speeds, mut counts) = ([0f64; 2], [0; 2]);
    for at in [0, 1, 0, 1] {
        let start = Instant::now();
        counts[at] = readers[at]()?;
        speeds[at] = speeds[at].max(size / start.elapsed().as_secs_f64());
    }
    assert_eq!(counts[0], counts[1], "the readers disagree on the number of rows");
    println!(
        "{size:.0} MB, {} rows: csv {:.0} MB/s, hedgerow {:.0} MB/s, ratio {:.2}",
        counts[0],
        speeds[0],
        speeds[1],
        speeds[1] / speeds[0]
    );
    Ok(())
}
