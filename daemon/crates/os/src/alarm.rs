//! Sleeping until a time of day. Tokio's timers stand still while a laptop is suspended, so with
//! them a schedule would be late by the length of the night.

use std::io;
use std::os::fd::AsFd;
use std::time::Duration;

use jiff::Timestamp;
use nix::sys::time::TimeSpec;
use nix::sys::timerfd::{ClockId, Expiration, TimerFd, TimerFlags, TimerSetTimeFlags};

use crate::descriptor::until_readable;

/// Sleeps until `time`, or for ever if there is none.
pub async fn sleep_until(time: Option<Timestamp>) {
    let Some(time) = time else { return std::future::pending().await };
    if let Err(error) = wait_for_timer(time).await {
        tracing::error!("can't set a timer, so an automation may be late: {error}");
        tokio::time::sleep(Duration::from_secs(60)).await;
    }
}

async fn wait_for_timer(time: Timestamp) -> io::Result<()> {
    let timer = TimerFd::new(ClockId::CLOCK_REALTIME, TimerFlags::TFD_CLOEXEC)?;
    let since_1970 = TimeSpec::from_duration(time.as_duration().unsigned_abs());
    timer.set(Expiration::OneShot(since_1970), TimerSetTimeFlags::TFD_TIMER_ABSTIME)?;
    until_readable(timer.as_fd()).await
}
