//! Keeps another site's page from writing with a visitor's cookies or network position.

use crate::Fault;
use a2z_protocol::Failure;
use a2z_protocol::message::Request;

/// For every write, whatever its method. Scripts and start files pass.
pub fn refuse_cross_site(request: &Request) -> Result<(), Fault> {
    request.cross_site().map_or(Ok(()), |why| Err(Fault::new(Failure::CrossSite, why)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_own_pages_and_scripts_may_write() {
        for (headers, passes) in [
            ("", true),
            ("user-agent:curl/8", true),
            ("user-agent:Mozilla/5.0 (Windows NT) WindowsPowerShell/5.1", true),
            ("user-agent:Mozilla/5.0", false),
            ("user-agent:Mozilla/5.0\nx-requested-with:batch", true),
            ("sec-fetch-site:same-origin\norigin:https://public", true),
            ("sec-fetch-site:none\nuser-agent:Mozilla/5.0", true),
            ("sec-fetch-site:same-site\norigin:http://web1", false),
            ("sec-fetch-site:cross-site", false),
            ("origin:http://WEB1", true),
            ("origin:http://web1:80", true),
            ("origin:http://web1:8080", false),
            ("origin:http://web1:443", false),
            ("origin:null\nreferer:http://web1/", false),
            ("origin:http://other\nx-requested-with:page", false),
            ("referer:http://web1/cgi/procgi.exe?P=Sales", true),
            ("referer:http://web1.other/", false),
            ("referer:http://web1@other/", false),
            ("referer:http://other/?http://web1/", false),
            ("origin:https://[::1]:8443\nx-forwarded-host:[::1]:8443, inner", true),
            ("origin:http://\nx-forwarded-host:", false),
        ] {
            let request = Request { headers: format!("host:web1\n{headers}\n").into(), ..Request::default() };
            let failure = refuse_cross_site(&request).err().map(|fault| fault.failure);
            assert_eq!(failure, (!passes).then_some(Failure::CrossSite), "{headers}");
        }
    }
}
