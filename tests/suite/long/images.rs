use super::*;

/// One grey pixel.
const GIF: &[u8] = b"GIF89a\x01\0\x01\0\x80\0\0\x80\x80\x80\0\0\0,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";

fn images(request: &Request) -> usize {
    request.body.matches("data:image/gif;base64,").count()
}

#[test]
fn flash_sees_an_image_from_the_task_and_one_that_it_reads() {
    let px = Px::new([Reply::read("dot.gif"), fix()]);
    px.repo.write("dot.gif", GIF);
    px.repo.commit(&[]);
    px.run("Fix add.", &[VERIFY, "--image", "dot.gif"]).ended(Verdict::Passed);
    assert_eq!(px.api.turns().iter().map(|turn| images(turn)).collect::<Vec<_>>(), [1, 2, 2]);
    assert!(px.api.appends_only());
}

#[test]
fn pro_refuses_images_and_nobody_takes_one_that_is_too_large_or_no_image() {
    let px = Px::new([Reply::read("dot.gif"), fix()]);
    px.repo.write("dot.gif", GIF);
    px.repo.commit(&[]);
    write(&px.path("huge.gif"), [GIF, &vec![0; 12 << 20]].concat());
    px.ctl(&["run", "Fix add.", VERIFY, "--image", "dot.gif", "--lane", "pro"]).refused("cannot see images");
    px.ctl(&["run", "Fix add.", VERIFY, "--image", text(&px.path("huge.gif"))]).refused("MB");
    px.ctl(&["run", "Fix add.", VERIFY, "--image", "calc.py"]).refused("PNG");
    assert!(px.api.turns().is_empty());

    px.run("Fix add.", &[VERIFY, "--lane", "pro"]).ended(Verdict::Passed);
    assert_contains(px.api.turns()[1].result(), "cannot see images");
}

#[test]
fn a_mentioned_image_survives_a_summary_and_is_left_behind_on_the_way_to_pro() {
    let px = Px::new(Script::new().otherwise(|_| Reply::text("A dot.")));
    px.repo.write("dot.gif", GIF);
    let shown = chat(&px, &["What is @dot.gif?", "/compact the dot", "And now?", "/lane pro", "And now?"]).ok();
    assert_contains(&shown, "cached tokens");
    assert_eq!(px.api.turns().iter().map(|turn| images(turn)).collect::<Vec<_>>(), [1, 1, 0]);
}

#[test]
fn a_session_goes_on_without_its_images_when_the_endpoint_refuses_them() {
    for (status, complaint) in [(400, "Failed to decode the image"), (413, "Request Entity Too Large")] {
        let px = Px::new([Reply::read("dot.gif"), Reply::status(status, complaint), fix()]);
        px.repo.write("dot.gif", GIF);
        px.repo.commit(&[]);
        let run = px.run("Fix add.", &[VERIFY, "--image", "dot.gif"]).ended(Verdict::Passed);
        assert_eq!(px.api.turns().iter().map(|turn| images(turn)).collect::<Vec<_>>(), [1, 2, 0, 0]);
        assert_contains(&px.ctl(&["attach", run.id()]).stderr, complaint);
    }
}

#[test]
fn the_oldest_images_go_before_a_request_grows_too_large() {
    let many = (1..10).fold(Reply::read("big.gif"), |reply, _| reply.and(Reply::read("big.gif")));
    let px = Px::new([many, fix()]);
    px.repo.write("big.gif", [GIF, &vec![0; 2_000_000]].concat());
    px.repo.commit(&[]);
    px.run("Fix add.", &[VERIFY]).ended(Verdict::Passed);
    assert_eq!(px.api.turns().iter().map(|turn| images(turn)).collect::<Vec<_>>(), [0, 3, 3]);
}
