//! What makes a site two servers behind a round-robin nginx, on PostgreSQL, Redis and S3.

use std::process::Command;

use super::api::Api;
use super::process::Process;
use super::redis::Redis;
use super::s3::S3;
use super::*;

pub struct Cluster {
    /// The first is the site's own.
    pub second: Process,
    pub second_url: String,
    _balancer: Process,
    pub redis: Redis,
    pub s3: S3,
}

/// Tells a story on one engine, or with `--full` on both.
pub fn story(tell: impl Fn(Setup)) {
    tell_on(&[MATRIX[1], MATRIX[3]], tell);
}

/// For a story in which the engine makes no difference.
pub const SETUP: Setup = MATRIX[3];

impl Cluster {
    /// The site's API and pages are then reached through the balancer. Neither server has a worker.
    pub fn start(setup: Setup, flags: &[&str]) -> (Site, Self) {
        let (mut site, redis, s3, port) = (Site::empty(setup, flags), Redis::start(), S3::start(), free_port());
        let (url, second_url) = (format!("http://127.0.0.1:{port}"), format!("http://127.0.0.1:{}", free_port()));
        site.environment.extend(s3.environment());
        site.environment.extend([
            ("TERRACE_REDIS_URL", redis.url()),
            ("TERRACE_URL", url.clone()),
            ("TERRACE_TRUSTED_PROXY", "127.0.0.1".to_owned()),
        ]);
        if !flags.contains(&"--workers") {
            site.flags.extend(["--workers", "0"].map(str::to_owned));
        }
        let mut second = site.spawn(&mut site.peer_command("second", &second_url));
        let mut site = site.open();
        second.says("Terrace is listening");
        let balancer = nginx::balancing(&site, port, &[&site.url, &second_url]);
        site.api.url = url;
        (site, Self { second, second_url, _balancer: balancer, redis, s3 })
    }

    /// The admin's API at each server, with no balancer between.
    pub fn apis(&self, site: &Site) -> [Api; 2] {
        [&site.url, &self.second_url].map(|url| Api::new(url, &site.api.token))
    }

    pub fn restart_second(&mut self, site: &Site) {
        self.second.kill();
        self.second = site.spawn(&mut site.peer_command("second", &self.second_url));
        self.second.says("Terrace is listening");
    }
}

impl Site {
    /// A further server, which shares no directory with the others.
    pub fn peer_command(&self, name: &str, url: &str) -> Command {
        let mut serve = self.terrace(&["serve", "--listen", url.trim_start_matches("http://")]);
        serve.args(&self.flags).env("TERRACE_DATA_DIR", self.path(name));
        serve
    }

    /// Three that reach the site as its users do.
    pub fn three_workers(&self, flags: &[&str]) -> [Process; 3] {
        ["a", "b", "c"].map(|name| self.worker_via(&self.api.url, name, flags))
    }
}
