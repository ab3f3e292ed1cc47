"""A seeded mix of network faults."""

import random
import threading
from collections import Counter

from lab.proxy import refusal

OUTAGE_SECONDS = 3


class Weather:
    """The seed fixes the rates and the dice. Which request meets which throw still depends on timing."""

    def __init__(self, proxy, seed):
        self._proxy, self._dice = proxy, random.Random(seed)
        self.faults = Counter()
        common = ("429", "500", "502", "503", "504", "request lost", "reply lost")
        self._rates = {fault: self._dice.uniform(0, 0.025) for fault in common}
        self._rates |= {fault: self._dice.uniform(0.003, 0.012) for fault in ("token expired", "outage")}
        self._write_rates = {
            "reply lost": 0.15,
            "504 after the write": 0.08,
            "watches cut": 0.1,
            "watches expired": 0.1,
        }
        self._has_written = False
        self._turn = threading.Lock()
        proxy.expire_token()

    def __call__(self, request, forward):
        with self._turn:
            self._has_written |= request.is_write
            rates = self._rates | (self._write_rates if request.is_write else {})
            [fault] = self._dice.choices([*rates, None], [*rates.values(), 1 - sum(rates.values())])
            # Silence at first contact means a wrong address, and a lock that cannot be given back lapses.
            if fault is None or (fault == "outage" and (not self._has_written or "/leases" in request.path)):
                fault = ""
            elif not fault.startswith("watches") or self._proxy.end_watches(expired=fault == "watches expired"):
                self.faults[fault] += 1
            if fault == "token expired":
                self._proxy.expire_token()
        if fault.isdecimal():
            return refusal(int(fault))
        if fault == "outage":
            self._proxy.outage(OUTAGE_SECONDS)
        if fault in ("outage", "request lost"):
            return None
        reply = forward()
        return {"reply lost": None, "504 after the write": refusal(504)}.get(fault, reply)
