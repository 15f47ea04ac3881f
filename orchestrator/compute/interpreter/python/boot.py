"""The first code that an interpreter runs. It makes the package `_millrace` of the sources that it is sent."""

import json
import os
import sys
import types

if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit("millrace needs Python 3.11 or later, but this is " + sys.version.split()[0])

MAX_PACKET_BYTES = 1 << 20

order = json.loads(os.read(0, MAX_PACKET_BYTES))
package = sys.modules["_millrace"] = types.ModuleType("_millrace")
package.__path__ = []
for name, source in order["modules"]:
    module = sys.modules["_millrace." + name] = types.ModuleType("_millrace." + name)
    setattr(package, name, module)
    exec(compile(source, "<millrace>/" + name, "exec"), vars(module))
package.zygote.serve(order["overlay"])
