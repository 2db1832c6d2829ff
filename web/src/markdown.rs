//! Comments and READMEs. An image becomes a link, so that opening a page fetches nothing for its authors.

use ammonia::UrlRelative;
use comrak::nodes::NodeValue;
use comrak::{Arena, Options};

/// A comment's HTML stays text.
pub fn html(markdown: &str) -> String {
    let mut options = Options::default();
    (options.render.escape, options.render.hardbreaks) = (true, true);
    render(markdown, options)
}

/// A README keeps the HTML that only lays text out. Its relative links meant its repository, and are dropped.
pub fn readme(markdown: &str) -> String {
    let mut options = Options::default();
    options.render.r#unsafe = true;
    let mut sanitiser = ammonia::Builder::default();
    sanitiser
        .url_relative(UrlRelative::Deny)
        .rm_tags(["img", "h1", "h2", "map", "area", "nav", "header", "footer", "aside"]);
    sanitiser.clean(&render(markdown, options)).to_string()
}

fn render(markdown: &str, mut options: Options) -> String {
    let (arena, mut html) = (Arena::new(), String::new());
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

    #[test]
    fn a_readme_keeps_its_layout_and_nothing_else() {
        let html = super::readme(
            "<details open ontoggle=x() id=run class=notice><script>x</script><img src=/a><form action=/b>Hi</form></details>\n\n\
             [a](javascript:x) [b](/app/c) <a href=https://example.com style=d>e</a>",
        );
        let rel = r#"rel="noopener noreferrer""#;
        let links = format!(r#"<a {rel}>a</a> <a {rel}>b</a> <a href="https://example.com" {rel}>e</a>"#);
        assert_eq!(html, format!("<details>Hi</details>\n<p>{links}</p>\n"));
    }
}
