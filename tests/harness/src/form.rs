//! A page's form, filled in and sent as a browser would.

use crate::{Client, Reply};
use a2z_protocol::query::Charset;
use scraper::{ElementRef, Html, Selector};

#[derive(Clone, Debug)]
pub struct Form {
    pub is_post: bool,
    /// A whole address.
    pub action: String,
    pub fields: Vec<Field>,
    /// Each button's text and name.
    pub buttons: Vec<(String, String)>,
    pub headers: Vec<(String, String)>,
    is_multipart: bool,
}

#[derive(Clone, Debug)]
pub struct Field {
    pub label: String,
    pub name: String,
    /// The input's type, or `select` or `textarea`.
    pub kind: String,
    pub value: String,
    /// False for a box that is not checked.
    pub is_sent: bool,
    pub is_invalid: bool,
    /// The values and labels of a list.
    pub options: Vec<(String, String)>,
    file: Vec<u8>,
}

fn all<'a>(within: ElementRef<'a>, selector: &str) -> Vec<ElementRef<'a>> {
    within.select(&Selector::parse(selector).unwrap()).collect()
}

impl Reply {
    /// The message above the sheet, with its lines.
    pub fn banner(&self) -> String {
        let page = Html::parse_document(&self.text());
        all(page.root_element(), "div[role], main").iter().flat_map(ElementRef::text).collect::<Vec<_>>().join("\n")
    }

    /// The addresses of the page's links.
    pub fn links(&self) -> Vec<String> {
        let page = Html::parse_document(&self.text());
        all(page.root_element(), "a").iter().filter_map(|link| link.attr("href")).map(Into::into).collect()
    }

    /// `url` is where the page came from.
    #[track_caller]
    pub fn form(&self, url: &str) -> Form {
        let page = Html::parse_document(&self.text());
        let form = *all(page.root_element(), "form").first().unwrap_or_else(|| panic!("no form in {}", self.text()));
        let text = |element: ElementRef, name| element.attr(name).unwrap_or_default().to_owned();
        let field = |control: ElementRef| {
            let (options, kind) = (all(control, "option"), control.attr("type").unwrap_or(control.value().name()));
            let chosen = options.iter().find(|option| option.attr("selected").is_some()).or(options.first());
            Field {
                label: text(control, "aria-label"),
                name: text(control, "name"),
                value: match kind {
                    "textarea" => control.text().collect::<String>().replace('\n', "\r\n"),
                    _ => text(*chosen.unwrap_or(&control), "value"),
                },
                is_sent: kind != "checkbox" || control.attr("checked").is_some(),
                is_invalid: control.attr("aria-invalid").is_some(),
                options: options.iter().map(|option| (text(*option, "value"), option.text().collect())).collect(),
                kind: kind.into(),
                file: Vec::new(),
            }
        };
        Form {
            is_post: form.attr("method") == Some("post"),
            action: format!("{}{}", url.split('?').next().unwrap(), text(form, "action")),
            fields: all(form, "input, select, textarea").into_iter().map(field).collect(),
            buttons: all(form, "button").into_iter().map(|it| (it.text().collect(), text(it, "name"))).collect(),
            headers: Vec::new(),
            is_multipart: form.attr("enctype").is_some(),
        }
    }
}

impl Form {
    /// The control with this label, in one line of a list, from 0.
    #[track_caller]
    pub fn field(&mut self, label: &str, line: usize) -> &mut Field {
        let labels: Vec<_> = self.fields.iter().map(|field| field.label.clone()).collect();
        let found = self.fields.iter_mut().filter(|field| field.label == label).nth(line);
        found.unwrap_or_else(|| panic!("no {label} in line {line}, among {labels:?}"))
    }

    /// Of each control with this label.
    pub fn values(&self, label: &str) -> Vec<&str> {
        self.fields.iter().filter(|field| field.label == label).map(|field| &*field.value).collect()
    }

    #[track_caller]
    pub fn set(&mut self, label: &str, line: usize, value: &str) -> &mut Self {
        self.field(label, line).value = value.into();
        self
    }

    #[track_caller]
    pub fn check(&mut self, label: &str, line: usize, is_checked: bool) -> &mut Self {
        self.field(label, line).is_sent = is_checked;
        self
    }

    #[track_caller]
    pub fn attach(&mut self, label: &str, name: &str, content: &[u8]) -> &mut Self {
        self.field(label, 0).file = content.into();
        self.set(label, 0, name)
    }

    /// The content type and the body.
    #[track_caller]
    pub fn encoded(&self, button: &str) -> (&'static str, Vec<u8>) {
        let name =
            &self.buttons.iter().find(|(text, _)| text == button).unwrap_or_else(|| panic!("{:?}", self.buttons)).1;
        let fields = self.fields.iter().filter(|field| field.is_sent);
        let pairs = fields.map(|field| (&field.name, &*field.value, (field.kind == "file").then_some(&field.file)));
        let pairs = pairs.chain((!name.is_empty()).then_some((name, "", None)));
        if !self.is_multipart {
            let pairs: Vec<_> = pairs.map(|(name, value, _)| Charset::Utf8.pair(name, value)).collect();
            return ("application/x-www-form-urlencoded", pairs.join("&").into());
        }
        let mut body = Vec::new();
        for (name, value, file) in pairs {
            let file_name = file.map(|_| format!("; filename=\"{value}\"")).unwrap_or_default();
            body.extend(
                format!("--edge\r\nContent-Disposition: form-data; name=\"{name}\"{file_name}\r\n\r\n").bytes(),
            );
            body.extend(file.map_or(value.as_bytes(), |file| file).iter().chain(b"\r\n"));
        }
        body.extend(b"--edge--\r\n");
        ("multipart/form-data; boundary=edge", body)
    }

    #[track_caller]
    pub fn try_press(&self, client: &Client, button: &str) -> Result<Reply, ureq::Error> {
        let (kind, body) = self.encoded(button);
        let headers = self.headers.iter().map(|(name, value)| (&**name, &**value));
        match self.is_post {
            true => {
                client.send("POST", &self.action, &headers.chain([("content-type", kind)]).collect::<Vec<_>>(), &body)
            }
            false => {
                let url = format!("{}?{}", self.action, String::from_utf8_lossy(&body));
                client.send("GET", &url, &headers.collect::<Vec<_>>(), b"")
            }
        }
    }

    #[track_caller]
    pub fn press(&self, button: &str) -> Reply {
        self.try_press(&Client::default(), button).unwrap()
    }
}
