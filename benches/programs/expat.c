// A streaming XML parser.
#include "bench.h"
#include <expat.h>

static void on_element(void *total, const char *name, const char **attributes) {
  for (*(uint64_t *)total += strlen(name); *attributes; attributes += 2)
    *(uint64_t *)total += attributes[1][0];
}

static void on_text(void *total, const char *text, int length) { *(uint64_t *)total += length; }

int main(int argc, char **argv) {
  enum { ITEMS = 5000, ROOM = 256 };
  char *words = make_text(ITEMS + ROOM, 1), *document = malloc(ITEMS * ROOM);
  char *end = document + sprintf(document, "<list xmlns:p='urn:p'>");
  for (int item = 0; item < ITEMS; item++)
    end += sprintf(end, "<item id='%d' p:k%d='%.9s'><b>%.20s &amp; %.60s</b><!-- - --></item>\n",
                   item, item % 50, words + item, words + item, words + item / 2);
  end += sprintf(end, "</list>");
  uint64_t total = 0;
  for (long round = rounds_from(argc, argv); round > 0; round--) {
    XML_Parser parser = XML_ParserCreateNS(NULL, '|');
    XML_SetUserData(parser, &total);
    XML_SetStartElementHandler(parser, on_element);
    XML_SetCharacterDataHandler(parser, on_text);
    REQUIRE(XML_Parse(parser, document, end - document, 1) == XML_STATUS_OK);
    XML_ParserFree(parser);
  }
  free(words);
  free(document);
  return print_result(total);
}
