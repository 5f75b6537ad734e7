from .core import Lesson as Lesson
from .core import learn_core_problems as learn_core_problems
from .page import check_writable as check_writable
from .page import write_course_page as write_course_page
from .sections import example_scripts as example_scripts
