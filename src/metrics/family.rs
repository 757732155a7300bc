//! A metric family is declared once; the encoder, the reference and the dashboard tests read it.

/// A family's type, as its `# TYPE` line gives it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FamilyKind {
    Counter,
    Gauge,
    Untyped,
}

/// The name, help, type and label names that a set of series shares.
#[derive(Debug)]
pub struct Family {
    /// The full name. A `*` stands for a key that the kernel supplies.
    pub name: &'static str,
    pub help: &'static str,
    pub kind: FamilyKind,
    pub labels: &'static [&'static str],
}

/// Declares a static per family, and `ALL`, which lists them for the tests and the reference.
macro_rules! families {
    ($($id:ident: $kind:ident $name:literal [$($label:ident),*] $help:literal;)*) => {
        $(pub static $id: $crate::metrics::Family = $crate::metrics::Family {
            name: $name,
            help: $help,
            kind: $crate::metrics::FamilyKind::$kind,
            labels: &[$(stringify!($label)),*],
        };)*
        #[cfg(test)]
        pub static ALL: &[&$crate::metrics::Family] = &[$(&$id),*];
    };
}
pub(crate) use families;
