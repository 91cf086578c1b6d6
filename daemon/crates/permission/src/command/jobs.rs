//! Recognises a command that only stops jobs of its own session.

const SIGNALS: [&str; 6] = ["-9", "-15", "-KILL", "-SIGKILL", "-SIGTERM", "-TERM"];
/// These endings only hide the failure of `kill`.
const ENDINGS: [&str; 3] = ["|| true", "2>/dev/null", "2>&1"];

/// Gives the process ids in a line such as `kill 123`, if each is among those of the `jobs`.
pub fn stopped_jobs(line: &str, jobs: &[i32]) -> Option<Vec<i32>> {
    let mut line = line.trim();
    for ending in ENDINGS {
        line = line.strip_suffix(ending).and_then(|rest| rest.strip_suffix(' ')).unwrap_or(line);
    }
    let mut words = line.strip_prefix("kill ")?.split(' ').peekable();
    words.next_if(|word| SIGNALS.contains(word));
    let job = |word: &str| jobs.iter().copied().find(|pid| pid.to_string() == word);
    let pids: Vec<i32> = words.map(job).collect::<Option<_>>()?;
    if pids.is_empty() { None } else { Some(pids) }
}
