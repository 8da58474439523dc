"""The table of methods. An entry enrols one in fit, sweep, save, the commands and the tests."""

import pkgutil
from typing import TYPE_CHECKING

from savh_jax.checks import check_choice

if TYPE_CHECKING:
    from savh_jax.methods.method import Method

__all__ = ["DEFAULT_METHOD", "METHODS", "get_method"]

DEFAULT_METHOD = "savh-plus"

METHODS = {
    "savh": "savh.definition:SAVH",
    "savh-plus": "savh.definition:SAVH_PLUS",
    "sph": "shallow.sph:SPH",
    "sklsh": "shallow.sklsh:SKLSH",
    "agh": "shallow.agh:AGH",
    "sth": "shallow.sth:STH",
    "itq": "shallow.itq:ITQ",
    "cvh": "shallow.cvh:CVH",
    "chmis": "shallow.chmis:CHMIS",
    "imh": "shallow.imh:IMH",
    "lssh": "shallow.lssh:LSSH",
    "cmfh": "shallow.cmfh:CMFH",
    "bre": "shallow.bre:BRE",
    "ksh": "shallow.ksh:KSH",
    "scm-seq": "shallow.scm:SCM_SEQ",
    "scm-orth": "shallow.scm:SCM_ORTH",
    "sgeh": "deep.sgeh:SGEH",
    "djsrh": "deep.djsrh:DJSRH",
    "jdsh": "deep.jdsh:JDSH",
    "dsah": "deep.dsah:DSAH",
    "dgcpn": "deep.dgcpn:DGCPN",
    "udcmh": "deep.udcmh:UDCMH",
    "dbrc": "deep.dbrc:DBRC",
    "ucch": "deep.ucch:UCCH",
}
"""Where each method is defined, under `savh_jax.methods`. It is imported when first asked for."""


def get_method(name: str) -> "Method":
    """Look up a method by name."""
    return pkgutil.resolve_name(
        f"savh_jax.methods.{METHODS[check_choice(name, METHODS, 'method')]}"
    )
