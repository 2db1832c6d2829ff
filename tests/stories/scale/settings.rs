//! A server that is pointed at the wrong place does not start.

use crate::support::redis::Redis;
use crate::support::s3::S3;
use crate::support::*;

#[test]
fn a_wrong_setting_stops_the_start_names_itself_and_hides_its_password() {
    let (mut site, redis, s3) = (Site::empty(cluster::SETUP, &["--workers", "0"]), Redis::start(), S3::start());
    site.environment.extend(s3.environment().into_iter().chain([("TERRACE_REDIS_URL", redis.url())]));
    site.serve();
    let (nobody, database) =
        (format!("127.0.0.1:{}", free_port()), site.database_url().replace("terrace@", "terrace:db-canary@"));
    let cases = [
        (
            "TERRACE_DATABASE_URL",
            "mysql://terrace:db-canary@127.0.0.1/terrace".to_owned(),
            ["--database-url", "must look like"],
        ),
        (
            "TERRACE_DATABASE_URL",
            "postgres://terrace:db-canary#1@127.0.0.1/terrace".to_owned(),
            ["--database-url", "must look like"],
        ),
        ("TERRACE_DATABASE_URL", format!("{database}?sslmode=db-canary"), ["--database-url", "must look like"]),
        (
            "TERRACE_DATABASE_URL",
            format!("postgres://terrace:db-canary@{nobody}/terrace"),
            ["--database-url", "refused"],
        ),
        ("TERRACE_DATABASE_URL", format!("{database}x"), ["--database-url", "\"postgresx\" does not exist"]),
        ("TERRACE_REDIS_URL", format!(":redis-canary@{nobody}"), ["--redis-url", "must look like"]),
        ("TERRACE_REDIS_URL", format!("redis://:redis-canary@{nobody}"), ["--redis-url", "refused"]),
        ("TERRACE_REDIS_URL", redis.url().replace("redis-canary", "wrong-canary"), ["--redis-url", "WRONGPASS"]),
        ("TERRACE_REDIS_URL", format!("redis://127.0.0.1:{}", redis.port), ["--redis-url", "Authentication required"]),
        ("TERRACE_STORAGE_URL", "terrace/site".to_owned(), ["--storage-url", "must look like"]),
        (
            "TERRACE_STORAGE_URL",
            "s3://writer:key/canary@terrace".to_owned(),
            ["--storage-url", "AWS_SECRET_ACCESS_KEY"],
        ),
        ("TERRACE_STORAGE_URL", "s3://terrace?secret=key-canary".to_owned(), ["--storage-url", "must look like"]),
        ("TERRACE_STORAGE_URL", format!("s3://terrace/site?endpoint={nobody}"), ["--storage-url", "endpoint"]),
        (
            "TERRACE_STORAGE_URL",
            format!("s3://terrace/site?endpoint=http://{nobody}"),
            ["--storage-url", "Cannot write"],
        ),
        ("TERRACE_STORAGE_URL", "s3://absent/site".to_owned(), ["--storage-url", "Cannot write"]),
        (
            "TERRACE_STORAGE_URL",
            "s3://terrace/another".to_owned(),
            ["--storage-url", "not where the database's blobs are"],
        ),
        ("AWS_ACCESS_KEY_ID", "reader".to_owned(), ["--storage-url", "AccessDenied"]),
        ("AWS_SECRET_ACCESS_KEY", "wrong-canary".to_owned(), ["--storage-url", "SignatureDoesNotMatch"]),
        ("TERRACE_WORKER_TOKEN", "short-canary".to_owned(), ["--worker-token", "32 characters"]),
    ];
    let peer = || site.peer_command("second", &format!("http://127.0.0.1:{}", free_port()));
    for (name, value, words) in cases {
        let complaint = site.spawn(peer().env(name, &value)).exits_with(1);
        assert!(
            words.iter().all(|word| complaint.contains(word)) && !complaint.contains("canary"),
            "{value}: {complaint}"
        );
    }
    // A server with a directory of its own would keep states where the others cannot find them.
    assert_has(&site.spawn(peer().env_remove("TERRACE_STORAGE_URL")).exits_with(1), "need the same --storage-url");

    // As they come out of a file or a Kubernetes secret.
    let mut padded = peer();
    padded
        .env("TERRACE_DATABASE_URL", format!("{database}\r\n"))
        .env("TERRACE_REDIS_URL", format!(" {}\n", redis.url()));
    site.spawn(padded.env("TERRACE_STORAGE_URL", "s3://terrace/site/\n")).says("Terrace is listening");
}
