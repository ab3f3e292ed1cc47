---
bugfixes:
  - With older releases of the ``kubernetes`` library, such as 30.1, the lock was not renewed between tasks, nor given back
    after a cancel.
security_fixes:
  - With ansible-core 2.22, an error or a result could show a secret that is only part of an option, such as a URL's password.
