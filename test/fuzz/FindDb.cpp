#include "conv/Database/FindDb.h"

#include "Fuzz.h"

void conv::readBytes(const std::string &bytes) {
  parseRecord("", bytes);
  MiopenFindDb read = parseMiopenFindDb(bytes);
  for (const auto &[key, hints] : read.hintsByKey)
    if (parseRecord(key, formatRecord(key, hints)).size() != hints.size())
      std::abort();
}
