"""A deployment's certificates and node keys."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path
from typing import Any

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat

_VALID_FOR = timedelta(days=730)


def write_certificates(folder: Path, host: str) -> None:
    """Write ca.crt, server.crt and server.key. The authority's key is not kept, so it can sign nothing else."""
    authority, server = _new_key(), _new_key()
    # The SuperLink's own processes reach it over loopback.
    names = x509.SubjectAlternativeName(map(_general_name, dict.fromkeys([host, "127.0.0.1"])))
    signing = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
    issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(authority.public_key())
    for name, key, extensions in (
        ("ca", authority, [(x509.BasicConstraints(ca=True, path_length=0), True), (signing, True)]),
        ("server", server, [(names, False), (issuer, False)]),
    ):
        now = datetime.now(UTC)
        builder = x509.CertificateBuilder(
            _name("ca"),
            _name(name),
            key.public_key(),
            x509.random_serial_number(),
            now - timedelta(days=1),
            now + _VALID_FOR,
        ).add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        extension: Any
        for extension, is_critical in extensions:
            builder = builder.add_extension(extension, is_critical)
        (folder / f"{name}.crt").write_bytes(builder.sign(authority, hashes.SHA384()).public_bytes(Encoding.PEM))
    _write_private(folder / "server.key", server, PrivateFormat.PKCS8)


def write_node_key(private: Path, public: Path) -> None:
    """Write a pair of keys as Flower reads them."""
    _write_private(private, key := _new_key(), PrivateFormat.OpenSSH)
    public.write_bytes(key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH))


def _new_key() -> ec.EllipticCurvePrivateKey:
    return ec.generate_private_key(ec.SECP384R1())


def _write_private(path: Path, key: ec.EllipticCurvePrivateKey, layout: PrivateFormat) -> None:
    path.touch(mode=0o600)
    path.write_bytes(key.private_bytes(Encoding.PEM, layout, NoEncryption()))


def _name(role: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, f"fedfair {role}")])


def _general_name(host: str) -> x509.GeneralName:
    with suppress(ValueError):
        return x509.IPAddress(ip_address(host))
    return x509.DNSName(host)
