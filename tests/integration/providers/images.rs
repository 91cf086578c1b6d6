//! Images that are too large, too many or refused.

use std::io::Cursor;

use base64::prelude::{BASE64_STANDARD, Engine};
use image::{GrayImage, ImageFormat, ImageReader};

use super::*;

/// Tests tell images apart by their width.
fn picture(width: u32, height: u32, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    GrayImage::new(width, height).write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

fn widths(request: &Request) -> Vec<u32> {
    let parts = request.messages().iter().filter_map(|message| message["content"].as_array());
    let urls = parts.flatten().filter_map(|part| part["image_url"]["url"].as_str());
    urls.map(|url| {
        let (label, data) = url.split_once(";base64,").unwrap();
        // The size is in the header, and decoding megabytes is slow.
        let start = &data[..data.len().min(64 * 1024)];
        let bytes = Cursor::new(BASE64_STANDARD.decode(start).unwrap());
        let reader = ImageReader::new(bytes).with_guessed_format().unwrap();
        assert_eq!(label, format!("data:{}", reader.format().unwrap().to_mime_type()));
        reader.into_dimensions().unwrap().0
    })
    .collect()
}

/// A daemon whose model reads the images that a prompt lists by their widths, unless it `objects`.
fn looking(objects: fn(&[u32]) -> Option<&'static str>) -> Daemon {
    let daemon = Daemon::start_with(instance(json!({"contextWindow": 1_000_000})));
    daemon.model.respond(move |request| {
        if let Some(message) = objects(&widths(request)) {
            return Reply::error(400, message);
        }
        let prompt = request.last_text();
        let Some(names) = prompt.lines().next().unwrap().strip_prefix("Look at ") else {
            return say("Seen.").usage(9_000, 1);
        };
        let mut reply = Reply::chat().usage(9_000, 1);
        for name in names.split(' ') {
            reply = reply.call("read_file", json!({"path": name}));
        }
        reply
    });
    daemon
}

/// Runs a turn in which the model reads images, and gives the widths that its last request had.
#[track_caller]
fn look(session: &Session, wanted: impl IntoIterator<Item = u32>) -> Vec<u32> {
    let mut names = Vec::new();
    for width in wanted {
        if !session.daemon.exists(width.to_string()) {
            session.daemon.write(width.to_string(), picture(width, 2, ImageFormat::Png));
        }
        names.push(width.to_string());
    }
    let ended = session.run(&format!("Look at {}", names.join(" ")));
    assert_has(&ended, json!({"outcome": "completed", "text": "Seen."}));
    widths(&session.daemon.model.last_request())
}

#[test]
fn large_images_are_shrunk_so_that_the_21st_is_taken() {
    let daemon = looking(|widths| {
        let is_refused = widths.len() > 20 && widths.iter().any(|&width| width > 2000);
        is_refused.then_some("image dimensions exceed max allowed size for many-image requests")
    });
    daemon.write("4000", picture(4000, 8, ImageFormat::Jpeg));
    let session = daemon.session();

    assert_eq!(look(&session, 3980..=4000), [2000; 21]);

    assert_contains(daemon.model.last_request().all_text(), "(shrunk from 4000x8 to 2000x4)");
    assert!(session.events("notice").is_empty());
}

#[test]
fn the_oldest_images_go_in_one_batch_when_there_are_too_many() {
    let daemon = looking(|widths| (widths.len() > 100).then_some("no words that are known"));
    let session = daemon.session();
    assert_eq!(look(&session, 1..=60).len(), 60);

    daemon.model.expect_rebuild();
    assert_eq!(look(&session, 61..=120), Vec::from_iter(71..=120));

    daemon.restart();
    assert_eq!(look(&session, [121]), Vec::from_iter(71..=121));
}

#[test]
fn the_images_of_a_request_stay_under_its_limit_in_bytes() {
    let daemon = looking(|_| None);
    for width in 1..=10 {
        let padded = [picture(width, 2, ImageFormat::Png), vec![0; 1_400_000]].concat();
        daemon.write(width.to_string(), padded);
    }

    assert_eq!(look(&daemon.session(), 1..=10), [7, 8, 9, 10]);
}

#[test]
fn only_the_refused_image_is_dropped_and_later_turns_work() {
    let daemon = looking(|widths| widths.contains(&13).then_some("Could not process image"));
    let session = daemon.session();
    look(&session, [1]);
    daemon.model.expect_rebuilds(2);

    assert_eq!(look(&session, [12, 13, 14]), [1, 12, 14]);

    assert_contains(session.events("notice")[0]["text"].text(), "Could not process image");
    daemon.restart();
    let requests = daemon.model.requests().len();
    assert_eq!(look(&session, [15]), [1, 12, 14, 15]);
    assert_eq!(daemon.model.requests().len(), requests + 2);
}

#[test]
fn a_service_that_takes_few_images_gets_the_newest() {
    let daemon = looking(|widths| (widths.len() > 5).then_some("Too many images provided."));
    daemon.model.expect_rebuilds(2);

    assert_eq!(look(&daemon.session(), 1..=16), [13, 14, 15, 16]);
}
