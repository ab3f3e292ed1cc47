"""The lab's certificate authority."""

import datetime
import ipaddress

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID


def write_key(path):
    key = ec.generate_private_key(ec.SECP256R1())
    form = serialization.PrivateFormat.TraditionalOpenSSL
    path.write_bytes(key.private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption()))
    return key


class Authority:
    def __init__(self, directory, parent=None, key_identifiers=True):
        """With a `parent` it is an intermediate. Older clusters' certificates have no `key_identifiers`."""
        self._directory, self._key_identifiers = directory, key_identifiers
        self.cert_file, self.key_file = directory / "ca.crt", directory / "ca.key"
        self._key = write_key(self.key_file)
        self._name = _name("lab-intermediate" if parent else "lab-ca", ())
        usage = x509.KeyUsage(True, False, False, False, False, True, True, False, False)  # signs data, certs, CRLs
        (parent or self)._sign(self.cert_file, self._name, self._key, [x509.BasicConstraints(True, None), usage])

    def issue(self, name, *, groups=(), hosts=()):
        """Return the certificate and key files of a client, or of a server that answers as `hosts`."""
        cert_file, key_file = self._directory / f"{name}.crt", self._directory / f"{name}.key"
        extensions = [x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH])]
        if hosts:
            extensions.append(x509.SubjectAlternativeName([_host(host) for host in hosts]))
        self._sign(cert_file, _name(name, groups), write_key(key_file), extensions)
        return cert_file, key_file

    def _sign(self, path, subject, key, extensions):
        now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
        builder = x509.CertificateBuilder(
            self._name, subject, key.public_key(), x509.random_serial_number(), now - day, now + 365 * day
        )
        identifiers = [
            x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()),
        ]
        for extension in extensions + (identifiers if self._key_identifiers else []):
            builder = builder.add_extension(extension, critical=isinstance(extension, x509.BasicConstraints))
        path.write_bytes(builder.sign(self._key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM))


def _name(name, groups):
    organizations = [x509.NameAttribute(NameOID.ORGANIZATION_NAME, group) for group in groups]
    return x509.Name([*organizations, x509.NameAttribute(NameOID.COMMON_NAME, name)])


def _host(host):
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)
