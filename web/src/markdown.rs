//! Comments. Their HTML stays text, and an image becomes a link, so that opening a page fetches nothing for its authors.

use comrak::nodes::NodeValue;
use comrak::{Arena, Options};

pub fn html(markdown: &str) -> String {
    let (arena, mut options, mut html) = (Arena::new(), Options::default(), String::new());
    (options.render.escape, options.render.hardbreaks) = (true, true);
    (options.extension.autolink, options.extension.strikethrough, options.extension.table) = (true, true, true);
    let root = comrak::parse_document(&arena, markdown, &options);
    for node in root.descendants() {
        let value = &mut node.data_mut().value;
        match value {
            NodeValue::Image(link) => *value = NodeValue::Link(link.clone()),
            // They would pass for the page's own.
            NodeValue::Heading(heading) => heading.level = heading.level.max(3),
            _ => {}
        }
    }
    comrak::format_html(root, &options, &mut html).map_or_else(|_| String::new(), |()| html)
}

#[cfg(test)]
mod tests {
    #[test]
    fn markup_is_rendered_and_nothing_in_it_runs_or_loads() {
        let html = super::html("**Why** <script>x</script> [a](javascript:alert(1)) ![b](/app/download)");
        let expected =
            r#"<strong>Why</strong> &lt;script&gt;x&lt;/script&gt; <a href="">a</a> <a href="/app/download">b</a>"#;
        assert_eq!(html, format!("<p>{expected}</p>\n"));
    }
}
