//! A job at the limits of memory and of a file's size.

use crate::support::{Folder, PRODUCERS, Run, channel_events};

/// Writes events with so many channels each, all of whose values are the event's number.
const WRITE: &str = "
import numpy as np
def write(name, sizes, **options):
    values = np.arange(len(sizes), dtype='f4').repeat(np.array(sizes) * 47)
    offsets = np.cumsum([0, *sizes]).astype('i4')
    lists = pa.ListArray.from_arrays(offsets, pa.FixedSizeListArray.from_arrays(values, 47))
    pq.write_table(pa.table(dict(input=lists)), name, **options)";

#[test]
fn empty_events_among_large_ones_do_not_raise_the_peak() {
    let Some(folder) = Folder::with_python() else {
        return;
    };
    folder.python(&format!(
        "{WRITE}
import os, subprocess
def peak(sizes, **options):
    write('e.parquet', sizes, **options)
    flags = '--out o.parquet --overwrite --quiet --set allow_stand_in=true --threads 2'.split()
    # A child's peak starts from its parent's, so a small process stands between.
    subprocess.run([os.sys.executable, '-S', '-c', '''import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=open('peak', 'w'))''', '{PRODUCERS}', 'facile', 'e.parquet', *flags], check=True)
    outputs = pq.read_table('o.parquet')['output'].combine_chunks()
    np.testing.assert_allclose(outputs.flatten(), np.arange(len(sizes)).repeat(sizes), rtol=1e-4)
    return int(open('peak').read())
usual = peak([8000] * 60)
uneven = peak([0] * 8000 + [8000] * 60 + [0, 1] * 500, data_page_version='2.0')
assert uneven <= 2 * usual, (usual, uneven)"
    ));
}

#[test]
fn a_row_past_the_limit_is_refused_by_name() {
    let Some(folder) = Folder::with_python() else {
        return;
    };
    folder.python(
        "import numpy as np
values = np.zeros(70_000_000, 'i1')
pq.write_table(pa.table(dict(input=pa.ListArray.from_arrays([0, 0, 47, len(values)], values))), 'e.parquet')",
    );
    folder
        .run("facile e.parquet")
        .fails(&["e.parquet: row 3 is too large", "256 MiB", "`input`"]);
}

#[test]
fn the_limit_on_a_file_s_size_is_an_error_that_says_so() {
    let folder = Folder::new();
    folder.write("events", channel_events(0..2000));
    let mut shell = folder.command("sh", "-c");
    shell.args([
        "ulimit -f 32; exec \"$0\" facile events --out out --set allow_stand_in=true",
        PRODUCERS,
    ]);
    Run::of(&mut shell).fails(&["cannot write out: File too large", "--resume continues"]);
}
