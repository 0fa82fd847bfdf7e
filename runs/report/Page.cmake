# Puts the style and the scripts into web/page.html, where it links them, and writes that as a C++ string.
block()
  set(web ${CMAKE_CURRENT_LIST_DIR}/web)
  file(READ ${web}/page.html page)
  string(REGEX MATCHALL "[a-z]+\\.(css|js)" parts "${page}")
  foreach(part IN LISTS parts ITEMS page.html)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${web}/${part})
    file(READ ${web}/${part} content)
    string(APPEND content ")page\" R\"page(")  # MSVC takes a long string only in pieces.
    string(REPLACE "<link rel=\"stylesheet\" href=\"${part}\">" "<style>\n${content}</style>" page "${page}")
    string(REPLACE "<script src=\"${part}\"></script>" "<script>\n${content}</script>" page "${page}")
  endforeach()
  configure_file(${CMAKE_CURRENT_LIST_DIR}/page_template.cpp.in page_template.cpp @ONLY)
endblock()
